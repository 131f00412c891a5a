"""Looking into stored runs: `ripper runs`, `show`, `failures`, `diff` and `report`.

Everything here reads the journal through `store.history`. None of it loads plugins or makes a request.

- `run_lookup`: finding a scraper's output folder.
- `run_list`: an overview of each run, and accepting one as the baseline.
- `deliveries`: delivering, listing and giving up what waits for a sink.
- `item_trace`: what happened to one URL or item.
- `diff`: how two runs differ. `pairing` matches up their records, and `divergence` compares their items'
  paths.
- `text_view` and `json_view`: those results as lines to print, with helpers in `excerpts`.
- `causes`: grouping failures by cause, for the terminal, the report and the server.
- `html`: report.html.
- `snapshots`: making a scraped page safe to show, for that report and for the server.
- `roles`: the roles of the built-in nodes.
"""
