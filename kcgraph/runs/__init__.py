"""What a run holds, and its folder."""
