"""The HTTP routes of the API and of its web page.

- `services`, `jobs` and `wizard` hold the API's handlers. `static_files` serves the page.
- `operations` has the decorator that declares a route and checks its requests, against JSON `schemas`.
- `openapi` describes the whole API from those declarations, and `service_docs` one service in Markdown.
"""
