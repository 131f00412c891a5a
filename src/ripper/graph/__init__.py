"""The graph: its model, builder, documents, validation, editing and drawing."""
