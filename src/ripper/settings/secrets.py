"""Keeps credentials out of everything that is stored or printed, and leaves scraped data as it is.

`credentials` finds them, and `Settings.secrets` holds them. How much is replaced depends on the text:

- `redact` is for messages, traces and stored URLs. It replaces every secret, wherever it occurs.
- `redact_credentials` is for file names and gathered values. It spares what a page may hold by chance.
- `redact_own_url` is for records and Markdown. It touches only what came from the URL that Ripper requested.

`restore` undoes the first two, for a resumed run.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import blake2b
from typing import Any
from urllib.parse import quote, quote_plus

from ripper.settings.credentials import (
    LOGIN,
    Credential,
    Naming,
    is_credential_variable,
    is_plain,
    is_surely_credential,
    naming,
)

# Shorter values turn up by chance in ordinary text, which replacing them would wreck. They are replaced only
# after their `Credential.lead_in`.
MIN_SECRET_LENGTH = 4

_PARAMETER_NAME = re.compile(r"[?&]([\w.-]+)=$")
_END = r"(?![\w%=]|[.-]\d)"  # of a value in a URL
_USERINFO = re.compile(rb"(?<=://)[^/?#\s\"<>@]+(?=@)")


class Secrets:
    """Swaps secrets for `${NAME}` and back.

    `variables` are those of the environment that secret settings used. Each is a secret unless it is plain
    words or a number that nothing marks as a credential. A credential that no variable gave is named after
    its key. An encoded secret keeps its encoding's name (`${NAME:url}`), so `restore(redact(text)) == text`.
    """

    def __init__(self, variables: Mapping[str, str] | None = None, found: Iterable[Credential] = ()) -> None:
        self._variables, self._found = dict(variables or {}), list(dict.fromkeys(found))
        values = {each.value for each in self._found}
        values |= {value for name, value in self._variables.items() if is_credential_variable(name, value)}
        self._names = _names_of(self._found, self._variables)
        self.credentials = frozenset(values)

        self._placeholders: dict[str, str] = {}  # by each form in which a value may appear
        self._originals: dict[str, str] = {}  # the value of each form
        led_in = [each for each in self._found if each.lead_in]
        self._led_in = "|".join(
            f"(?<={re.escape(each.lead_in)})(?:{_any_of(form for _, form in _encodings(each.value))}){_END}"
            for each in led_in
        )
        self._is_led_in = re.compile(self._led_in or "(?!)")
        short = {each.value for each in led_in}
        for value, name in self._names.items():
            for suffix, form in (
                _encodings(value) if len(value) >= MIN_SECRET_LENGTH or value in short else ()
            ):
                self._placeholders.setdefault(form, f"${{{name}{suffix}}}")
                self._originals.setdefault(form, value)
        self._forms = {mark: form for form, mark in self._placeholders.items()}
        # Text that already reads `${NAME}` is redacted to `${!NAME}`, or `restore` would put the secret in.
        self._placeholder = f"\\$\\{{(?P<bangs>!*)(?:{_any_of(mark[2:-1] for mark in self._forms)})\\}}"
        self._given = frozenset(self._variables.values())
        self._to_restore = re.compile(self._placeholder)
        self._any_secret = self._pattern(lambda value: value in values or not is_plain(value))
        self._any_credential = self._pattern(values.__contains__)
        self._any_variable = self._pattern(self._given.__contains__, led_in=False)

    def __bool__(self) -> bool:
        return bool(self._placeholders)

    def __repr__(self) -> str:
        return "Secrets(...)"

    def including(self, found: Iterable[Credential]) -> Secrets:
        """These secrets, and more credentials."""
        more = list(found)
        return Secrets(self._variables, [*self._found, *more]) if more else self

    def redact(self, text: str) -> str:
        """`text` with every secret, plain or encoded, replaced by its name."""
        return self._any_secret.sub(self._redacted, text) if self._placeholders else text

    def redact_json(self, value: Any) -> Any:
        """A JSON value with each string in it redacted. Keys are left as they are."""
        return map_texts(value, self.redact) if self._placeholders else value

    def redact_variables(self, text: str) -> str:
        """`text` with every variable's value replaced, and nothing else. Stored ids are hashed from it."""
        return self._any_variable.sub(self._redacted, text) if self._placeholders else text

    def redact_credentials(self, text: str) -> str:
        """`text` without credentials. One that is a plain word is replaced only as in `?password=word`."""
        return self._any_credential.sub(self._redacted_unless_chance, text) if self._placeholders else text

    def redact_own_url(self, data: bytes, url: str | None) -> bytes:
        """Scraped `data` without the credentials in its page's URL, or the login that links inherit."""
        if not self.credentials:
            return data
        if url and (redacted := self.redact_credentials(url)) != url:
            data = data.replace(url.encode(errors="replace"), redacted.encode(errors="replace"))
        return _USERINFO.sub(self._redacted_login, data) if b"@" in data else data

    def redact_result(self, value: Any, url: str | None, html: str | None) -> Any:
        """A script's result without the credentials that it copied from its input, and not from the page."""

        def redacted(text: str) -> str:
            if text in self.credentials and text not in (html or ""):
                return self.redact(text)
            return self.redact_own_url(text.encode(errors="surrogatepass"), url).decode(
                errors="surrogatepass"
            )

        return map_texts(value, redacted) if self.credentials else value

    def redact_given(self, value: Any, key: str = "") -> Any:
        """Settings, a document or an input without the credentials that were found in it, however short."""
        if not self.credentials:
            return value
        if isinstance(value, Mapping):
            return {name: self.redact_given(each, name) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.redact_given(each, key) for each in value]
        text = str(value)
        for name, secret, *_ in self._found:
            if name == key and (text == secret or text.endswith(f" {secret}")):
                return f"{text.removesuffix(secret)}${{{self._names[secret]}}}"
        if not isinstance(value, str):
            return value
        for name, secret, *_ in self._found:
            if name == LOGIN:
                text = text.replace(f"://{secret}@", f"://${{{self._names[secret]}}}@")
        return self._any_credential.sub(
            lambda m: self._redacted_unless_chance(m) if m["secret"] else m[0], text
        )

    def redact_passwords(self, given: Mapping[str, Any]) -> Any:
        """An input without its credentials, however weak, but with a `token` that may be a currency."""
        found = (
            each
            for each in self._found
            if is_surely_credential(each.name) or naming(each.name) is not Naming.CREDENTIAL
        )
        return Secrets(self._variables, found).redact_given(map_texts(dict(given), self.redact_credentials))

    def storage_keys(self, url: str, variant: str, *, across_runs: bool) -> list[tuple[str, str]]:
        """The URL and variant under which to store a response, and then those to try if it is not there.

        The variant gains a hash of what was redacted, so that another key or account does not get this page.
        Within one run, a credential from the environment is left out of it: a replay outlasts its change.
        Format 1 has also been written with every variable redacted, nothing else, and no hash.
        """
        key, earlier = self.redact(url), self.redact_variables(url)
        values = [self._originals[each[0]] for each in self._any_secret.finditer(url) if each["secret"]]
        hashed = [each for each in values if across_runs or each not in self._given & self.credentials]
        keys = [(key, f"{variant} #{short_hash(*hashed)}" if hashed else variant)]
        # In a cache, `?kind=${KIND}` may be the page of any value that KIND has had.
        ambiguous = across_runs and any(
            self._originals[each[0]] not in self.credentials
            for each in self._any_variable.finditer(url)
            if each["secret"]
        )
        return keys if ambiguous or (earlier, variant) in keys else [*keys, (earlier, variant)]

    def restore(self, text: str) -> str:
        """The text that was redacted."""
        if not self._placeholders or "${" not in text:
            return text
        return self._to_restore.sub(self._restored, text)

    def restore_json(self, value: Any) -> Any:
        """The JSON value that `redact_json` was given."""
        return map_texts(value, self.restore)

    def _pattern(self, is_wanted: Callable[[str], bool], *, led_in: bool = True) -> re.Pattern[str]:
        """A pattern for the wanted values anywhere, and for those that have a lead-in after it."""
        long = {form: value for form, value in self._originals.items() if len(value) >= MIN_SECRET_LENGTH}
        anywhere = _any_of(form for form, value in long.items() if is_wanted(value))
        forms = "|".join(filter(None, [anywhere, self._led_in if led_in else ""]))
        return re.compile(f"(?P<secret>{forms or '(?!)'})|{self._placeholder}")

    def _redacted(self, match: re.Match[str]) -> str:
        return self._placeholders[match[0]] if match["secret"] else "${!" + match[0][2:]

    def _redacted_unless_chance(self, match: re.Match[str]) -> str:
        is_led_in = self._is_led_in.match(match.string, match.start())
        if match["secret"] and is_plain(self._originals[match[0]]) and not is_led_in:
            parameter = _PARAMETER_NAME.search(match.string, max(0, match.start() - 60), match.start())
            if not parameter or naming(parameter[1]) is Naming.ORDINARY:
                return match[0]
        return self._redacted(match)

    def _redacted_login(self, match: re.Match[bytes]) -> bytes:
        return self.redact_credentials(match[0].decode("latin-1")).encode("latin-1", "replace")

    def _restored(self, match: re.Match[str]) -> str:
        return "${" + match[0][3:] if match["bangs"] else self._forms[match[0]]


def short_hash(*values: str) -> str:
    """Enough of a hash to tell that a value has changed."""
    return blake2b("\0".join(values).encode(errors="surrogatepass"), digest_size=4).hexdigest()


def _names_of(found: Iterable[Credential], variables: Mapping[str, str]) -> dict[str, str]:
    """A distinct name for each value: its variable's, or else its key's."""
    names = {value: name for name, value in reversed(list(variables.items()))}
    by_name = defaultdict(set)
    for each in found:
        if each.value not in names:
            by_name[re.sub(r"[^\w-]", "_", each.name, flags=re.ASCII)].add(each.value)
    for name, values in sorted(by_name.items()):
        is_shared = len(values) > 1 or name in variables
        for value in sorted(values):
            # Not a count, which would give a stored name to another value when a list is edited.
            names.setdefault(value, f"{name}-{short_hash(value)}" if is_shared else name)
    return names


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with `change` applied to each string in it, other than keys."""
    if isinstance(value, dict):
        return {key: map_texts(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [map_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def _any_of(texts: Iterable[str]) -> str:
    """A pattern for the longest of `texts`, so that a secret that holds another is replaced whole."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))


def _encodings(value: str) -> Iterator[tuple[str, str]]:
    """The forms in which a secret may appear, each with the suffix of its placeholder."""
    raw = value.encode("utf-8", "surrogateescape")
    yield "", value
    yield ":url", quote(raw, safe="")
    yield ":form", quote_plus(raw)
    yield ":path", quote(raw)
    # What a browser's URL parser leaves unescaped in a query.
    yield ":query", quote(raw, safe="!$%&()*+,/:;=?@[\\]^`{|}")
    yield ":login", quote(raw, safe=":")
    yield ":json", json.dumps(value, ensure_ascii=False)[1:-1]
    yield ":ascii", json.dumps(value)[1:-1]
    # As a browser writes it in a page's text, and in an attribute.
    yield ":html", (text := value.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))
    yield ":attribute", text.replace('"', "&quot;")
