"""Running a scatter's items on a Dask cluster."""
