"""The HTTP routes of the API, written with FastAPI, and those of its web page.

- `services`, `jobs` and `wizard` hold the API's routes, each with the models of its bodies and replies.
  `outputs` has those for what a job made, and `static_files` serves the page.
- `job_health` has the routes for failures, retries and accepting.
- `router` has the `Router` that they are declared on, which reads requests as the API promises.
- `dependencies` gives handlers the server's parts, and `models` has the models that routes share.
- `preconditions` has entity tags, and the headers that make a change depend on one.
- `errors` turns any exception into an error response.
- `service_docs` describes one service in Markdown.
"""
