"""The tracers that need the ``deep`` extra: torch and the code parsers."""
