"""The web page, in real Chromium. This is a package so that its files can share one server."""
