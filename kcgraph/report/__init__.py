"""What people are shown of a run: the terminal's summary, the drawing and the HTML page."""
