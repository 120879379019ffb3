"""Defending and correcting a map: what stands behind any pair of KCs, for ``explain`` and ``audit``."""
