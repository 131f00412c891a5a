"""Fetching: everything between a `Request` and its `Response`. Nothing here knows of graphs.

A request passes through four parts:

1. `fetcher` follows its redirects and repeats its failed attempts. `redirects`, `retries` and `refusals`
   (with `block_pages`) hold its decisions as pure functions.
2. `scheduler` is asked before each attempt. It answers from the page store, the cache or a `mirror`, refuses
   the request, or grants a slot to send it. Its parts are `cache_policy`, `addresses`, `robots`, `throttle`,
   `cookie_jar`, `headers` and `trusted_origins`. After a failure, `recovery` waits for the host's `health`
   or for a new `session` (with `login_pages`). Callers reach it through a `reservation`.
3. `downloader` makes one attempt within the limits of time and size, and undoes the content `codings`.
   Plugins' `middleware` is around it, and `rewriting` says how their changes are sent.
4. `transport` holds the connections, with `certificates`, `proxies` and its `transport_errors`. A list of
   proxies has a `proxy_pool`, and is tried in turn by `proxy_failover`.

The scheduler keeps each request as `in_flight`, requests a shared URL once by `page_locks`, and names the
requests that always go to the server by `live`. `cookies_file` fills its jar, and `wikimedia` adds the limits
of those hosts. `explanations` quotes a wiki's refusal, and `proxy_connections` connects to a proxy itself.

A run has one scheduler, in the coordinator. Each worker has its own fetcher, downloader and transport. It
sends plain requests under `leases`, and asks that scheduler about the others by RPC.

`httpx_client` puts httpx's interface on a fetcher, for `context.http`.
`reporting` makes the public events of requests, and a stream's reader holds them back with the `gate`.
`time_use` measures how much of a run is fetching, and how much each kind of waiting.
"""
