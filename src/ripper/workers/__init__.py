"""Runs the items of a scatter that has `"container": "worker"` in other processes.

`runner.workers` opens the pool, and the engine then hands items to it. In the coordinator:

- `supervisor` starts workers through a `Launcher`, and replaces those that die.
- `processes` is the launcher for this machine. `cluster.launcher` is the one for Dask.
- `pool` assigns items to workers, and decides what happens to the items of a worker that died.

In each worker:

- `child` is the entry point of the process, and `worker` runs the items that arrive.
- `capacity` decides how many items the worker asks for.
- `nested_items` helps to find the item of a nested scatter that kills workers.

Between the two, `rpc` carries calls, `messages` says what is sent, and `remote` lets a worker use the
coordinator's scheduler and spool.
"""
