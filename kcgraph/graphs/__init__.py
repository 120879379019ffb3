"""The KC graph: constraints, reduction, comparison, export and diagnosis."""
