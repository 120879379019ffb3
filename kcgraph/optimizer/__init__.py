"""Differential evolution over DAG edge vectors. It knows nothing of students, files or models."""
