"""One run of a project: starting or resuming it, running it, judging it, and writing its results.

- `run`: `execute`, the whole life of a run. Start reading here.
- `options`: what a caller passes to `execute`, and what it gets back.
- `resume`: whether to begin a new run, resume the last one, or retry its failures.
- `replay`: a run over another run's stored pages.
- `judging` gathers the evidence on a run, and `verdict` says whether it is good, why not, and its exit code.
- `diagnosis`, `blank_fields` and `blank_pages`: why a run wrote no record, which fields have no value, and
  whether no page had text.
- `publication`: the end of a good run. `delivery` and `sink_feeding` hand its records to sinks.
- `login`: running `session.dag`.
- `time_limit`: stopping at `maxDurationMs`.
- `services` and `workers`: what nodes reach through `context`, and the worker pool that they may run in.
- `dry_run` and `try_url`: one item with nothing kept, for `ripper.testing` and `ripper try`.
- `stepgraph_run`: one step graph as a run.
- `api`, `arguments` and `event_loop`: `ripper.run` and its kin, and running async code from plain code.
- `feed` and `streams`: the run's side and the reader's side of `ripper.stream`.
- `listeners`: sending the public events.
- `durations`: lengths of time in words.

Nothing here writes a record. A writer node stages it, the engine commits it to the journal that `run` gave
it, and `ripper.store` puts it on disk. That package's docstring follows a record all the way.
"""
