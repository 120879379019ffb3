"""The main job: from a log, through the evidence and the search, to a graph."""
