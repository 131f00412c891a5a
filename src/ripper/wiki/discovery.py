"""Asks a wiki where its API is and what it calls its namespaces, when `address` cannot tell from a URL."""

from __future__ import annotations

import json
import logging
import re
import tempfile
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from ripper.errors import Fault, InputError, NodeError
from ripper.fetch.fetcher import Fetcher, open_fetcher
from ripper.http.outages import prefixed
from ripper.http.request import Request
from ripper.http.response import FetchError
from ripper.http.urls import path_of
from ripper.settings.model import Settings
from ripper.store.pages import PageStore
from ripper.wiki.address import Address, SiteFacts, Target, desktop_origin, target_of
from ripper.wiki.api import Api, advertised_api
from ripper.wiki.names import names_of
from ripper.wiki.replies import ApiError, modernised

_SITE_INFO = {"meta": "siteinfo", "siprop": "general|namespaces|namespacealiases"}
_PAGE_NAME = re.compile(r'wgPageName"?\s*[:=]\s*("(?:[^"\\]|\\.)*")')

_log = logging.getLogger("ripper")


async def discover(address: Address, settings: Settings) -> Target:
    """Raises InputError if the site has no API, or if it is not clear which pages are meant."""
    with (
        tempfile.TemporaryDirectory(prefix="ripper-") as folder,
        closing(PageStore(Path(folder) / "pages.sqlite", settings.secrets)) as pages,
    ):
        async with open_fetcher(settings, pages) as fetcher:
            if not (address.is_api_certain and address.title):
                address = await _as_its_page_says(address, fetcher)
            found = await _find_api(address, settings, fetcher)
    if found is None:
        cause = f"found no MediaWiki API at {' or '.join(address.api_urls)}."
        cure = "Give the URL of the wiki's api.php, which its page Special:Version shows."
        raise InputError(Fault(cause, cure, file="--url"))
    return target_of(replace(address, api_urls=(found[0],)), found[1])


async def _as_its_page_says(address: Address, fetcher: Fetcher) -> Address:
    """A wiki's page names the API and its own title, even a missing page or a private wiki's."""
    try:
        page = await fetcher.fetch(Request(address.url, trusted=True, any_status=True))
    except FetchError:
        return address  # the API may answer all the same
    if advertised := advertised_api(page):
        # Only the path, since a page must not choose the host that a later login is sent to.
        api_url = desktop_origin(page.url) + path_of(advertised)
        address = replace(address, api_urls=tuple(dict.fromkeys((api_url, *address.api_urls))))
    if not address.title and not address.is_root and (name := _PAGE_NAME.search(page.text)):
        with suppress(ValueError):
            address = replace(address, title=json.loads(name[1]))
    return address


async def _find_api(
    address: Address, settings: Settings, fetcher: Fetcher
) -> tuple[str, SiteFacts | None] | None:
    """The API's URL, with no facts if the wiki will not give them. None if it is in none of the places."""
    unanswered: tuple[str, NodeError] | None = None
    for api_url in address.api_urls:
        try:
            site = modernised(await Api(api_url, settings, fetcher).query(_SITE_INFO))["query"]
        except ApiError as error:
            _log.warning("%s", error)
            return api_url, None
        except NodeError as error:
            if error.kind in ("network", "timeout"):
                unanswered = unanswered or (api_url, error)
                break
            if error.kind != "invalid" and error.status not in (404, 410):
                unanswered = unanswered or (api_url, error)
        else:
            return api_url, SiteFacts(names_of(site), site.get("general", {}).get("mainpage", ""))
    if unanswered is None:
        return None
    guess, cause = 'The wiki could not be asked, so "apiUrl" is a guess', str(unanswered[1])
    _log.warning("%s", prefixed(guess, cause, f"{guess}."))
    return unanswered[0], None
