"""Noticing that a run differs from the last healthy one in ways that ordinary change does not explain."""
