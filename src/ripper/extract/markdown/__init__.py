"""Converts pages to GitHub Flavored Markdown. `render` is the entry point, and calls the rest:

- `article` finds the main content, for the option `main`.
- `outline` reduces the tree to Markdown's blocks. `inline`, `code` and `table` write their text.
- `layout` has an engine (markdownify, or the fast one) arrange headings, paragraphs, lists and quotes.

Neither engine writes text, code or tables so that they always read back the same. That is why those are
written here, and the engine sees only placeholders for them.
"""
