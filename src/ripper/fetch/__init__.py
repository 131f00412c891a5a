"""Fetching and politeness. Nothing here knows of graphs."""
