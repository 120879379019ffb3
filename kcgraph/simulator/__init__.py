"""Simulated courses, whose graph and hidden mastery are known."""
