"""Runs DAGs: state, loops, scatter and events. It knows nothing of the web."""
