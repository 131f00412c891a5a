"""The server behind `ripper serve`: scrapers and step graphs as services, with an HTTP API and a web page.

A request passes `middleware` and reaches a handler in `routes`. To execute a service, the handler finds it in
`services`, which checks the input and makes a job spec. `jobs` stores the job, and runs it in the background.

- `main` puts the parts together and runs them, as configured by `options`.
- `app` builds the FastAPI application.
- `middleware` checks the Host, the Origin and the API key, and adds security headers.
- `responses` has the JSON envelope of the API, and `HttpError`.
- `static/` is the web page, which is a client of the API like any other.
"""
