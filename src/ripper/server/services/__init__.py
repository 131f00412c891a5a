"""The services that a server offers: the step graphs and scrapers in its `services/` folder.

- `catalog` loads them from the folder, and saves changes to step graphs.
- `importing` saves a list of step graphs, all or none.
- `model` has a class for each of the two kinds, which turns a client's input into a job spec.
- `input_schema` works out what input a service accepts.
- `origins` keeps that input from sending a service to a site that it does not declare.
- `hiding` keeps secrets out of descriptions and faults.
"""
