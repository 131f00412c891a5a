"""The server's jobs: how they are stored, queued and run.

- `model` has the types, and `store` keeps them in SQLite.
- `health` says whether what a job produced can be used.
- `queue` starts stored jobs in order, and handles cancelling, stopping and restarts.
- `runner` does the work of one job, according to its kind:
  - `scrapers` runs a scraper, on a `thread` of its own.
    It is compared with one of its `baselines`, and `retries` has it go on from a copy of another job's run.
  - `stepgraphs` runs a step graph in the `shared_browser`, and `auto_repair` may follow if it fails.
- `outputs` reads the records and files that a job wrote, and `failures` its failures. `tables` gives its
  records by kind, for paging and export, and `archive` zips its files.
"""
