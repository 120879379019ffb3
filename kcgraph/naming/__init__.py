"""KC discovery and names."""
