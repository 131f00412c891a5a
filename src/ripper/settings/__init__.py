"""A run's settings: their types, how `state.json` and `--set` are read, and the secrets that they hold."""
