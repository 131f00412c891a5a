"""MediaWiki: listing, batched fetching, and wikitext as data. It knows no graphs."""
