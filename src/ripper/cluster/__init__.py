"""Runs workers on a Dask cluster, for the setting `cluster`.

`launcher` starts the same worker processes that `ripper.workers` runs locally, and connects them to the
coordinator through Dask. `plugin_bundle` packs the project's Python code for them. `runner.workers` uses
both.
"""
