"""A project on disk: its settings, documents, plugins and input lists. The runner starts from here.

model         `Project` and `load_project`: settings and graph, loaded and checked together
loader        `PluginLoader`: finds the nodes and DAGs that the entry document refers to
installed     the plugins that installed packages declare
seam_names    the sinks and converters that a DAG names, for the loader to look for
state_paths   the paths in `from` and `template` that nothing sets
credentials   the credentials in documents and list files
registration  what a plugin's module gives: its top-level nodes, and its `register`
given         the DAGs and nodes that a caller of `ripper.run` gives as objects
node_objects  the built-in nodes, under the names that `ripper` exports
imports       imports users' Python, and words what it raises
script        a scraper that is one Python file: its state file, entry DAG and output folder
build         the documents that a Python file builds, and whether they are out of date
marks         a built document's `builtFrom`
mends         keeps what `ripper repair` mended through a build
python_edits  words a mend as an edit of the Python
graph_lookup  the graph to draw for a state file or a document
lists/        `urlsFile` and `itemsFile`
scaffold/     new projects
"""
