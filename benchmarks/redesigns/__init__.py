"""Measures how well drift detection and repair cope with redesigns, with no model. See docs/healing.md.

- `sites` defines five kinds of generated site, drawn as `markup` trees. An `edition` is one state of a site.
- `first_set` and `second_set` are the redesigns, and `skins` uses a real MediaWiki in their place.
- `scoring` takes one redesign through the real commands, and compares the records with the true ones.
"""
