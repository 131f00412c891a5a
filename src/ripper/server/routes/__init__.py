"""The HTTP routes of the API and of its web page."""
