"""Crawling: which links are in scope, in what order they are fetched, and what is collected."""
