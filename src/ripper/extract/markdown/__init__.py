"""Pages as GitHub Flavored Markdown.

An engine lays out headings, lists, quotes and tables. Neither engine escapes text safely, so the page is
first reduced to an outline whose text and code are already written, and the engine sees only stand-ins.
"""
