"""Chromium, its tabs, the script sandbox, and the step-graph format."""
