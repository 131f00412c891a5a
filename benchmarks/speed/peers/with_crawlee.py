"""The job in Crawlee, on uvloop, with Parsel, memory storage, fixed concurrency and a seen-set.

Arguments: the records file, how many requests at once, and the start URLs.
"""

import json
import sys
from pathlib import Path
from urllib.parse import urljoin

import uvloop
from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.storage_clients import MemoryStorageClient


async def crawl(records, at_once, starts):
    origin = urljoin(starts[0], "/")
    seen = set(starts)
    crawler = ParselCrawler(
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=at_once, desired_concurrency=at_once, max_concurrency=at_once
        ),
        use_session_pool=False,
        retry_on_blocked=False,
        configure_logging=False,
    )

    @crawler.router.default_handler
    async def read(context):
        url, page = context.request.url, context.selector
        record = {
            "url": url,
            "title": page.xpath("string(//title)").get(),
            "headings": page.xpath("//h2").xpath("string()").getall(),
        }
        records.write(json.dumps(record) + "\n")
        hrefs = {href.partition("#")[0] for href in page.xpath("//a/@href").getall()}
        links = {urljoin(url, href) for href in hrefs if href.endswith(".html")} - seen
        if links := [link for link in links if link.startswith(origin)]:
            seen.update(links)
            # Only the "same-domain" strategy consults the public suffix list.
            await context.add_requests(links, strategy="all")

    await crawler.run(starts)


with Path(sys.argv[1]).open("w", encoding="utf-8") as file:
    uvloop.run(crawl(file, int(sys.argv[2]), sys.argv[3:]))
