"""`ripper learn`: derives a scraper's configs from example values.

- `site` is the entry point. It fetches the page and the next ones, and calls the rest.
- `examples` parses the user's examples, and finds the elements that show each.
- `derivation` turns those elements into an `html:extract` config, for a list or for a single record.
"""
