"""What a page says of its own list: whether there is a next page, and how many rows there are in all.

`page_counter` uses it to tell the end of a list from a list that was cut short.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from ripper.extract.document import Document
from ripper.extract.pager import MORE_KEY, NEXT_KEY
from ripper.extract.text import visible_text
from ripper.http.link_header import linked_url
from ripper.page import Page

_TOTAL_KEY = re.compile(r"count|total(?:_?(?:count|results|items|elements|records|entries))?", re.IGNORECASE)
_PAGING_KEY = re.compile(r"_?(?:meta|links|info|pag(?:ing|ination|e_?info))", re.IGNORECASE)
_ERROR_KEY = re.compile(r"errors?|error_?(?:message|msg)", re.IGNORECASE)
_COUNT = r"[0-9]{1,9}(?:[,.][0-9]{3}){0,3}"
_OF = r"(?:of|von|sur|de|di|van|av|af|z|из|/)"
_STATED_TOTAL = re.compile(
    rf"[0-9] ?(?:[-–]|to) ?[0-9]{{1,9}} {_OF} ({_COUNT})"
    rf"|\b({_COUNT}) (?:results|items|products|records|entries|matches)\b",
    re.IGNORECASE,
)
_PAGE_OF = re.compile(rf"(?:page|seite|p[aá]gina) ([0-9]{{1,9}}) ?{_OF} ?([0-9]{{1,9}})", re.IGNORECASE)
_TOTAL_HEADERS = ("x-total-count", "x-total", "x-wp-total")


class ListHints(NamedTuple):
    """None is for what the page does not say."""

    has_next: bool | None = None
    total: int | None = None


def hints_of(page: Page, rows: int) -> ListHints:
    """The hints in the headers and the JSON of a page with so many rows. Pagers in HTML often lie."""
    entries = _paging_entries(page.json) if Document(page).is_json else []
    flags = [value for key, value in entries if MORE_KEY.fullmatch(key) and isinstance(value, bool)]
    nexts = [bool(value) for key, value in entries if NEXT_KEY.fullmatch(key)]
    if linked_url(page.headers.get("link", ""), "next", page.url or ""):
        nexts.append(True)
    stated = [value for key, value in entries if _TOTAL_KEY.fullmatch(key)]
    stated += [page.headers.get(name) for name in _TOTAL_HEADERS]
    # One that is no more than the page's rows may be the size of the page.
    totals = [
        int(each) for each in map(str, stated) if re.fullmatch("[0-9]{1,15}", each) and int(each) > rows
    ]
    return ListHints(all(flags) if flags else any(nexts) if nexts else None, max(totals, default=None))


def seems_to_go_on(page: Page, param: str, position: int, read: int) -> bool:
    """Whether an HTML page suggests that its list reaches `position`, or has over `read` rows.

    It goes by the pager's links and by words such as "of 120", so it is a reason to look and no proof.
    """
    document = Document(page)
    if not document.is_html:
        return False
    in_link = re.compile(rf"[?&]{re.escape(param)}=([0-9]{{1,15}})(?![^&#])")
    links = (
        in_link.search(each.attrs.get("href") or "") for each in document.root.css("a[href], link[href]")
    )
    if any(found and int(found[1]) >= position for found in links):
        return True
    text = visible_text(document.root)
    totals = (int(re.sub("[^0-9]", "", first or second)) for first, second in _STATED_TOTAL.findall(text))
    return any(int(at) < int(last) for at, last in _PAGE_OF.findall(text)) or any(
        total > read for total in totals
    )


def stated_error(page: Page) -> Any:
    """The error in a JSON reply that has no data beside it, as some APIs send with a 200. Otherwise None."""
    reply = page.json if Document(page).is_json else None
    if not isinstance(reply, dict):
        return None
    others = (value for key, value in reply.items() if not _ERROR_KEY.fullmatch(key))
    if any(map(_has_a_list, others)):
        return None
    return next((value for key, value in reply.items() if value and _ERROR_KEY.fullmatch(key)), None)


def _has_a_list(value: Any) -> bool:
    pending = [value]
    for each in pending:
        if isinstance(each, list) and each:
            return True
        pending += each.values() if isinstance(each, dict) else ()
    return False


def _paging_entries(reply: Any) -> list[tuple[str, Any]]:
    """The entries of a reply, and of the objects in it that describe its paging."""
    entries = list(reply.items()) if isinstance(reply, dict) else []
    inner = [each for key, value in entries if _PAGING_KEY.fullmatch(key) for each in _paging_entries(value)]
    return entries + inner
