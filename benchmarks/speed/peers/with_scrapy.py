"""The job in Scrapy, on uvloop, with a seen-set so that no Request is built only to be filtered out.

Arguments: the records file, how many requests at once, and the start URLs.
"""

import sys
from urllib.parse import urljoin

import scrapy
from scrapy.crawler import CrawlerProcess

records, at_once, *starts = sys.argv[1:]
origin = urljoin(starts[0], "/")
seen = set(starts)


class Manual(scrapy.Spider):
    name = "manual"
    start_urls = starts

    def parse(self, response):
        yield {
            "url": response.url,
            "title": response.xpath("string(//title)").get(),
            "headings": response.xpath("//h2").xpath("string()").getall(),
        }
        for href in {href.partition("#")[0] for href in response.xpath("//a/@href").getall()}:
            if href.endswith(".html"):
                link = urljoin(response.url, href)
                if link.startswith(origin) and link not in seen:
                    seen.add(link)
                    yield scrapy.Request(link, dont_filter=True)


process = CrawlerProcess(
    {
        "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
        "CONCURRENT_REQUESTS": int(at_once),
        "CONCURRENT_REQUESTS_PER_DOMAIN": int(at_once),
        "DOWNLOAD_DELAY": 0,
        "FEEDS": {records: {"format": "jsonlines", "overwrite": True}},
        "LOG_LEVEL": "WARNING",
        "ROBOTSTXT_OBEY": False,
        # The cookie middleware may download the public suffix list, and the other two listen on ports.
        "COOKIES_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }
)
process.crawl(Manual)
process.start()
