"""Mending one `html:extract` config, given pages from before and after a site changed. It does no I/O."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from ripper.drift.fields import Comparison, columns_of
from ripper.drift.pages import wrong_pick
from ripper.drift.reextraction import edited_fields
from ripper.drift.rows import Row, Sheet
from ripper.drift.values import Share, is_blank
from ripper.extract.compiler import compile_spec
from ripper.extract.document import Element
from ripper.extract.spec import Field, Selection
from ripper.heal.patch import Change, Config, ConfigPatch, Example, PagePair, Unrepaired
from ripper.heal.repair.by_path import PathFinder, list_path
from ripper.heal.repair.field_history import FieldHistory, RowPair, Verdict
from ripper.heal.repair.rows import RowMatcher, find_rows, repeated_groups
from ripper.heal.repair.verdicts import MARKUP, judge
from ripper.heal.selectors.fields import field_of, options_of, shortest
from ripper.heal.selectors.rows import rows_by
from ripper.heal.selectors.value_search import TextIndex

_MOST_SAMPLES = 400
_GROUPS_TRIED = 4
_LOCATORS = ("css", "xpath", "jsonld", "jmespath", "from")  # the options that say where a value is
_READING = ("attr", "regex", "as", "locale")
NO_EVIDENCE = "its old values are not on the new pages, and no label or name points to it"


def repair_extract(was: Config, config: Config, pages: Sequence[PagePair], locale: str | None) -> ConfigPatch:
    """`was` is the config that read the old pages. A pair of pages is one URL, which either run may lack."""
    old, spec = compile_spec(was), compile_spec(config)
    before = [Sheet(page, old.locale or locale).whole if page else None for page, _ in pages]
    now = [Sheet(page, spec.locale or locale).whole if page else None for _, page in pages]
    level = _Level(TextIndex(), edited_fields(was, config), "", old.fields, spec.fields)
    scopes = [RowPair(new, earlier) for earlier, new in zip(before, now, strict=True) if new]
    return level.repair_list(config, old.each, spec.each, list(filter(None, before)), scopes)


class _Level:
    """The fields of one kind of record: a config's own, or those nested in one of them."""

    def __init__(
        self, texts: TextIndex, ignored: set[str], prefix: str, was: Sequence[Field], fields: Sequence[Field]
    ) -> None:
        self._texts, self._ignored, self._prefix = texts, ignored, prefix
        usable = {each.name for each in (*was, *fields) if not _is_from_state(each)}
        names = {each.name for each in was} & {each.name for each in fields} & usable
        names -= {path.removeprefix(prefix) for path in ignored if path.startswith(prefix)}
        self._was = {each.name: each for each in was if each.name in names}
        self._fields = {each.name: each for each in fields if each.name in names}

    def repair_list(
        self,
        config: Config,
        was: Selection | None,
        each: Selection | None,
        old: list[Row],
        scopes: list[RowPair],
    ) -> ConfigPatch:
        if was is None or each is None:
            return self.repair_record(config, old, scopes) if was is each else ConfigPatch(config)
        rows = {scope: scope.rows(was) for scope in old}
        old_rows = [row for found in rows.values() for row in found]
        if not old_rows:
            return ConfigPatch(config)
        if not isinstance(old_rows[0].scope, Element):
            return self._repair_json_list(config, each, rows, scopes)
        listings = {
            scope: RowMatcher(scope.before, rows[scope.before], scope.now) for scope in scopes if scope.before
        }
        match = find_rows(list(listings.values()), each)
        present = sum(len(scope.now.rows(each)) for scope in scopes)
        if match is None and not present:
            return self._repair_unknown_rows(config, old_rows, scopes)
        css = match and match.css
        samples = []
        for scope in scopes:
            found = rows_by(scope.now, css) if css else scope.now.rows(each)
            aligned = listings[scope].align(found) if scope in listings and match else {}
            samples += [
                RowPair(row, listings[scope].old_rows[aligned[at]] if at in aligned else None)
                for at, row in enumerate(found)
            ]
        if not css:
            return self.repair_record(config, old_rows, samples)
        known = Share(
            sum(bool(sample.before) for sample in samples),
            sum(len(each.old_rows) for each in listings.values()),
        )
        counts = Example(*(f"{count} rows" for count in (known.total, present, len(samples))))
        change = Change(
            f"{self._prefix}each", config["each"], css, True, f"it finds {known} old rows again", (counts,)
        )
        return self._with_rows(config, change, old_rows, samples)

    def _with_rows(
        self, config: Config, change: Change, old_rows: list[Row], samples: list[RowPair]
    ) -> ConfigPatch:
        inner = self.repair_record({**config, "each": change.after}, old_rows, samples, redesigned=True)
        for left in inner.unrepaired:
            field = self._fields.get((left.field or "").removeprefix(self._prefix))
            if (
                field
                and field.fields is None
                and any(not is_blank(sample.now.value(field)) for sample in samples)
            ):
                why = f'{change.after} finds the rows, but in them "{left.field}" would read something else'
                held = [
                    Unrepaired(each.field, "it is broken", "it depends on the rows") for each in inner.changes
                ]
                return ConfigPatch(
                    config,
                    (),
                    (Unrepaired(change.field, "it misses the rows", why), *inner.unrepaired, *held),
                )
        return replace(inner, changes=(change, *inner.changes))

    def _repair_unknown_rows(self, config: Config, old_rows: list[Row], scopes: list[RowPair]) -> ConfigPatch:
        """Every item is new, so the rows are those in which the fields can be made out."""
        usual = len(old_rows) / max(
            1, len({row.sheet for row in old_rows}) if not self._prefix else len(scopes)
        )
        before = scopes[0].before
        seen = {text for _, text in self._texts.of(before)} if before else set()
        groups = [
            (css, rows)
            for css, rows in islice(repeated_groups(scopes[0].now), 200)
            if usual / 3 <= len(rows) <= usual * 3 and self._texts.of(rows[0])[0][1] not in seen
        ]
        tried = []
        for css, _ in sorted(groups, key=lambda group: abs(len(group[1]) - usual))[:_GROUPS_TRIED]:
            samples = [RowPair(row, None) for scope in scopes for row in rows_by(scope.now, css)]
            evidence = "no old row is left, but these are the one list in which the fields can be made out"
            counts = Example(f"{len(old_rows)} rows", "0 rows", f"{len(samples)} rows")
            change = Change(f"{self._prefix}each", config["each"], css, False, evidence, (counts,))
            tried.append(self._with_rows(config, change, old_rows, samples))
        good = [each for each in tried if each.changes and 2 * len(each.unrepaired) <= len(self._fields) - 1]
        return good[0] if len(good) == 1 else self._rows_lost(config)

    def _repair_json_list(
        self, config: Config, each: Selection, rows: dict[Row, list[Row]], scopes: list[RowPair]
    ) -> ConfigPatch:
        old_rows, change = [row for found in rows.values() for row in found], None
        if not any(scope.now.rows(each) for scope in scopes):
            path = (
                list_path(scopes, rows)
                if options_of(config["each"]).keys() <= {"jmespath", "css"} and not each.css
                else None
            )
            field = field_of({"jmespath": path}) if path else None
            if field is None:
                return self._rows_lost(config)
            each = field.selection
            change = Change(
                f"{self._prefix}each", config["each"], {"jmespath": path}, True, "it holds the old rows"
            )
        samples = []
        for scope in scopes:
            before, now = rows[scope.before] if scope.before else [], scope.now.rows(each)
            pairs = {other: before[one] for one, other in PathFinder.align(before, now)}
            samples += [RowPair(row, pairs.get(at)) for at, row in enumerate(now)]
        return (
            self._with_rows(config, change, old_rows, samples)
            if change
            else self.repair_record(config, old_rows, samples)
        )

    def _rows_lost(self, config: Config) -> ConfigPatch:
        why = "the old rows are not on the new pages, and no other list is plainly their successor"
        fields = (
            Unrepaired(self._prefix + name, "it is not read", "it depends on the rows")
            for name in self._fields
        )
        return ConfigPatch(
            config, (), (Unrepaired(f"{self._prefix}each", "it matches nothing", why), *fields)
        )

    def repair_record(
        self, config: Config, old_rows: list[Row], samples: list[RowPair], *, redesigned: bool = False
    ) -> ConfigPatch:
        samples = samples[:_MOST_SAMPLES]
        if not samples or not old_rows:
            return ConfigPatch(config)
        written = dict(config["fields"])
        broken = self._broken(old_rows, samples, redesigned)
        histories = {
            name: self._history(name, written[name], old_rows, samples)
            for name, each in self._fields.items()
            if not each.fields
        }
        verdicts, doubts = judge(histories, self._fields, broken, redesigned=redesigned or bool(broken))
        changes: list[Change] = []
        unrepaired: list[Unrepaired] = []
        for name, field in self._fields.items():
            if field.fields:
                inner = self._repair_nested(name, written[name], old_rows, samples)
                written[name] = inner.config
                changes += inner.changes
                unrepaired += inner.unrepaired
            elif name in verdicts:
                changes.append(self._change(name, written[name], verdicts[name], samples))
                written[name] = changes[-1].after
            elif name in broken:
                unrepaired.append(
                    Unrepaired(self._prefix + name, broken[name], doubts.get(name) or NO_EVIDENCE)
                )
        return ConfigPatch({**config, "fields": written}, tuple(changes), tuple(unrepaired))

    def _broken(self, old_rows: list[Row], samples: list[RowPair], redesigned: bool) -> dict[str, str]:
        was, fields = (
            [each for each in kind.values() if not each.fields] for kind in (self._was, self._fields)
        )
        before = {row: row.record(was) for row in old_rows}
        now = {sample.now: sample.now.record(fields) for sample in samples}
        pairs = [(sample.before, sample.now) for sample in samples if sample.before]
        records = [(before[old], now[new]) for old, new in pairs]
        comparison = Comparison(columns_of(list(before.values())), columns_of(list(now.values())), records)
        broken = comparison.changes()
        for field in fields:
            if reason := wrong_pick(self._was[field.name], field, old_rows, list(now), lambda: pairs):
                broken.setdefault(field.name, reason)
            elif field.required and any(is_blank(record[field.name]) for _, record in records):
                broken.setdefault(field.name, "it is required, and missing from some pages")
        found = comparison.emptied() | broken if broken or redesigned else {}
        return {
            path.partition(".")[0] if path not in self._fields else path: why for path, why in found.items()
        }

    def _history(self, name: str, written: Any, old_rows: list[Row], samples: list[RowPair]) -> FieldHistory:
        options, was = options_of(written), self._was[name]
        reading = {key: options[key] for key in _READING if key in options}
        if was.conversion in MARKUP:
            # Markup changes with any redesign, so such a field is known by its text.
            reading, was = {}, replace(was, conversion=None, regex=None)
        others = [each for each in self._was.values() if each.name != name and not each.fields]
        return FieldHistory(name, was, reading, old_rows, samples, others, self._texts)

    def _change(self, name: str, written: Any, verdict: Verdict, samples: list[RowPair]) -> Change:
        was, present = self._was[name], self._fields[name]
        replaced = (*_LOCATORS, "attr") if present.conversion in MARKUP else (*_LOCATORS, *_READING)
        old = options_of(written)
        options = {**verdict.options, **{key: value for key, value in old.items() if key not in replaced}}
        field = field_of(options)
        if (
            field
            and "as" not in options
            and any(
                each.now.value(field) == "" and (not each.before or each.before.value(was) is None)
                for each in samples
            )
        ):
            options.setdefault("regex", ".+")  # an empty cell stands where there was no element
        options = {key: options[key] for key in (*_LOCATORS, *old, *options) if key in options}
        field = field_of(options)
        assert field is not None
        shown = (
            Example(each.before and each.before.value(was), each.now.value(present), each.now.value(field))
            for each in samples
        )
        examples = tuple(islice((each for each in shown if each.broken != each.repaired), 3))
        after = (
            options["jmespath"]
            if isinstance(written, str) and options.keys() == {"jmespath"}
            else shortest(options)
        )
        return Change(self._prefix + name, written, after, verdict.sure, verdict.evidence, examples)

    def _repair_nested(
        self, name: str, config: Config, old_rows: list[Row], samples: list[RowPair]
    ) -> ConfigPatch:
        was, field = self._was[name], self._fields[name]
        level = _Level(
            self._texts, self._ignored, f"{self._prefix}{name}.", was.fields or (), field.fields or ()
        )
        if "each" in config:
            return level.repair_list(config, was.selection, field.selection, old_rows, samples)
        own = {key: config[key] for key in (*_LOCATORS, "attr") if key in config}
        rest = {key: value for key, value in config.items() if key not in own}
        if field.many:
            listed = level.repair_list(
                {**rest, "each": shortest(own)}, was.selection, field.selection, old_rows, samples
            )
            parts = dict(listed.config)
            return replace(
                listed, config={**options_of(parts.pop("each")), **parts} if listed.changes else config
            )
        boxes = {row: found[0] for row in old_rows if (found := row.rows(was.selection))}
        inside = [
            RowPair(found[0], boxes.get(each.before) if each.before else None)
            for each in samples
            if (found := each.now.rows(field.selection))
        ]
        if inside or not boxes:
            return level.repair_record(config, list(boxes.values()), inside)
        # The box around the fields is gone, so they are looked for in the whole row.
        whole = [RowPair(each.now, boxes.get(each.before) if each.before else None) for each in samples]
        repaired = level.repair_record(rest, list(boxes.values()), whole, redesigned=True)
        if repaired.unrepaired:
            return ConfigPatch(
                config, (), (Unrepaired(self._prefix + name, "it matches nothing", NO_EVIDENCE),)
            )
        dropped = Change(self._prefix + name, own, {}, True, "its fields are found without it")
        return replace(repaired, changes=(dropped, *repaired.changes))


def _is_from_state(field: Field) -> bool:
    return field.selection.state_path is not None
