"""Running a scatter's items in other processes, on this machine or on a Dask cluster.

A `Launcher` (`processes`, `cluster`) starts `child` somewhere and moves its bytes. All else is shared:
`roster` keeps workers running, `pool` deals items to them, `link` carries calls, and `worker` answers them.
"""
