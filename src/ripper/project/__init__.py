"""A project on disk: loading its settings, documents and plugins, its input lists, and new projects."""
