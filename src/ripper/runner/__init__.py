"""A run from start to end, and what can be done with stored runs."""
