"""Making and scoring candidate selectors, for both `learn` and `repair`."""
