"""Ready-made scrapers: the ones that `ripper init` writes, and the one that `ripper crawl` runs."""
