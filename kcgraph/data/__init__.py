"""The response log, its readers and the simulator."""
