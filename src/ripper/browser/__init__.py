"""Chromium, driven through Playwright, for `browser:fetch`, `crawler.render` and step graphs.

Playwright is an extra and is slow to import. Only `script`, `launch`, `profile` and `javascript` can be
imported without it, so nodes import the other modules inside their functions.

The browser:

- `pool` holds `Browser`, which hands out tabs and sandboxes. `launch` starts Chromium for it.
- `proxy_relay` makes its connections, to the `destinations` that are allowed. `authorities` says whom it
  trusts. An open browser has no relay, so `fence` keeps its tabs from private addresses.
- `cookies` keeps Chromium's cookies and the run's the same.
- `profile` keeps a login between runs, and `login` opens a window in which a person makes one.

Loading a page:

- `render` turns a `Request` into a rendered `Response`. Start there: it describes one navigation.
- `tab` opens a URL and waits for it. `interceptor` puts the tab's requests through the run's scheduler.
- `net_errors` puts Chromium's names for a failed connection into words.
- `scrolling` brings all of a page into view. `snapshot` keeps a page as its user would see it.

Acting on a page, for the package `stepgraph`:

- `finder` finds elements, and `gestures` clicks, types and hovers.
- `sandbox` runs a step's script apart from the page. `script` holds its code, result and errors.

`javascript` reads the files in `js/`, which are what runs inside Chromium.
"""
