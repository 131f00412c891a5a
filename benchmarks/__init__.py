"""Measurements of Ripper. Each is run from the checkout with `python -m benchmarks.<name>`."""
