"""The search against the MAS-KCL paper's baselines, and without each of its additions."""
