"""The vocabulary of HTTP that every layer above shares. Nothing here does I/O.

- `request` and `response`: the one `Request` type and the one `Response` type, and `FetchError`.
- `outages`: the wording of a site that cannot be reached, with its cause and cure.
- `urls`: resolving, comparing and taking apart URLs.
- `mediatypes`, `charsets` and `filenames`: what a body is, its text, and the extension to save it under.
- `cookies`: the `Cookie` type, and reading one from a Set-Cookie header.
- `link_header`: reading the `Link` header.
- `parameters`: reading and changing one parameter of a query or a body.
"""
