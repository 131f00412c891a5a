"""Drawings of a DAG: a tree for the terminal, Mermaid, Graphviz's dot and SVG."""
