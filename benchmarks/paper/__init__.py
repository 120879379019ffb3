"""The experiments of the MAS-KCL paper, and the same on our own loss."""
