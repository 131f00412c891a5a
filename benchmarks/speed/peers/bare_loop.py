"""The job with no framework: one parse of each page, and no retries, robots.txt or journal.

Arguments: the records file, how many requests at once, and the start URLs.
"""

import asyncio
import sys
from pathlib import Path

import aiohttp
import orjson
import uvloop
from ada_url import URL, join_url
from selectolax.lexbor import LexborHTMLParser


async def crawl(records, at_once, starts):
    origin = URL(starts[0]).origin + "/"
    seen = set(starts)
    waiting = asyncio.Queue()
    for url in starts:
        waiting.put_nowait(url)

    def read(url, html):
        tree = LexborHTMLParser(html)
        headings = [heading.text() for heading in tree.css("h2")]
        records.write(
            orjson.dumps({"url": url, "title": tree.css_first("title").text(), "headings": headings})
        )
        records.write(b"\n")
        for href in {anchor.attributes["href"].partition("#")[0] for anchor in tree.css("a[href]")}:
            if (
                href.endswith(".html")
                and (link := join_url(url, href)).startswith(origin)
                and link not in seen
            ):
                seen.add(link)
                waiting.put_nowait(link)

    async def work(session):
        while True:
            url = await waiting.get()
            async with session.get(url) as response:
                if response.status == 200:
                    read(url, await response.text())
            waiting.task_done()

    async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as group:
        workers = [group.create_task(work(session)) for _ in range(at_once)]
        await waiting.join()
        for worker in workers:
            worker.cancel()


with Path(sys.argv[1]).open("wb") as file:
    uvloop.run(crawl(file, int(sys.argv[2]), sys.argv[3:]))
