"""Writing scrapers from examples, and mending them when a site changes."""
