"""What a run keeps on disk: the journal, pages, the cache and output files."""
