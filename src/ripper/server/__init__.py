"""`ripper serve`: scrapers and step graphs behind an HTTP API and a web page."""
