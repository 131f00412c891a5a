"""How fast Ripper is, beside its targets and its peers. It needs Linux, nginx and postgresql-doc-15."""
