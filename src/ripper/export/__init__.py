"""`ripper export`: a run's records, read from the journal and written in another format.

- `records`: choosing the run, the records and the file. `export_records` is the entry point.
- `table`: the records as typed columns and rows.
- `formats`: the writers of JSON, CSV, SQLite and Parquet.
- `xlsx`: the writer of Excel workbooks.
"""
