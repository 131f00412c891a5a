"""Step graphs: their file format, edits, conversion to a DAG, and the primitives that scripts call."""
