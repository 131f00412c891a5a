"""The connections under the fetcher: bytes out and bytes in, with no policy."""
