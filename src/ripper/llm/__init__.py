"""Writing and mending scrapers with a language model. A run never imports this package."""
