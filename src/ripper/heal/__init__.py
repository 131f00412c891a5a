"""Writes scrapers from examples, and repairs them when a site changes. No language model is involved.

- `learn/` derives an extraction config from values that the user has seen on a page (`ripper learn`).
- `repair/` finds new selectors for the fields that a redesign broke (`ripper repair`).
- `selectors/` is what those two share: finding a value in a page, and generating selectors for an element.
- `patch` has the types that describe a repair, and `live_pages` fetches pages outside a run. `ripper.llm`
  uses both too.

Noticing that a site has changed is the job of `ripper.drift`, whose view of a page (rows, labels, qualifiers
such as "former price") this package builds on.
"""
