"""The vocabulary of HTTP: requests, responses, URLs, media types and charsets. Nothing here does I/O."""
