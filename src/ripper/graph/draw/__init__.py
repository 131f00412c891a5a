"""Draws a DAG, for `ripper graph`, the HTML report and the server.

`text` writes a tree for the terminal, Mermaid and Graphviz's dot. `svg` draws a picture, at the positions
that `layout` works out. `captions` holds the labels that they share.
"""
