"""The `html:` nodes, one module each."""
