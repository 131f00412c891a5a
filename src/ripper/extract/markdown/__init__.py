"""Pages as GitHub Flavored Markdown.

An engine lays out headings, paragraphs, lists and quotes. Neither writes text, code or tables so that they
always read back the same, so those are written here, and the engine gets an outline with stand-ins for them.
"""
