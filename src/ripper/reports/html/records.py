"""The report's section on the records of one name: how often each field is filled, and a sample."""

from __future__ import annotations

import json
from typing import Any

from ripper.reports.excerpts import WIDTH, cut, plural
from ripper.reports.html.markup import Content, Markup, badge, bar, card, more, percent, table, tag
from ripper.reports.html.sources import Sources
from ripper.reports.html.survey import RecordSurvey, survey_records
from ripper.reports.run_list import Overview
from ripper.store.history import History

FIELDS_SHOWN = 60
COLUMNS_SHOWN = 24


def records_cards(
    history: History, name: str, run: Overview, is_one_of_many: bool, sources: Sources
) -> Markup:
    survey, has_unchanged = survey_records(history, name), history.lacks_unchanged(name)
    source = sources.records(name, with_unchanged=has_unchanged)
    of = f" of {name}" if is_one_of_many or name != "records" else ""
    count = plural(survey.count, "record")
    if has_unchanged:
        count += ", unchanged ones included"
    return tag(
        "div",
        card(f"Fields{of}", _fill_rates(survey, run, source), note=count),
        card(
            f"Sample{of or ' records'}",
            _samples(survey, source),
            note=f"{len(survey.samples)} of {survey.count:,}",
        ),
        class_="columns",
    )


def _fill_rates(survey: RecordSurvey, run: Overview, source: Content) -> Content:
    drifted = {each.field for each in run.drift}

    def row(path: str, count: int) -> Content:
        label = tag(
            "td", tag("code", cut(path, 80)), " ", badge("skipped", "drifted") if path in drifted else None
        )
        kind = "figure" if count else "figure bad"
        rate = tag("td", percent(count, survey.count), class_=kind, title=f"{count:,} of {survey.count:,}")
        return label, tag("td", bar(count / survey.count)), rate

    fields = list(survey.filled.items())
    rows = (row(*each) for each in fields[:FIELDS_SHOWN])
    rest = more(len(fields), FIELDS_SHOWN, "field", source)
    uncounted = tag("small", "There are further fields, which were not counted.") if survey.has_more else None
    return table(("Field", "", "Filled"), rows, figures=1, class_="fill"), rest, uncounted


def _samples(survey: RecordSurvey, source: Content) -> Content:
    records = [record for _, record in survey.samples]
    columns = list(dict.fromkeys(key for record in records for key in record))
    shown = columns[:COLUMNS_SHOWN]
    rows = ([_cell(record[key]) if key in record else tag("td") for key in shown] for record in records)
    notes = [
        more(survey.count, len(records), "record", source),
        more(len(columns), len(shown), "field", source),
    ]
    if not any(notes) and any(len(_text(value)) > WIDTH for each in records for value in each.values()):
        notes = [tag("small", "Long values are cut short: ", source, ".")]
    return table([cut(each, 40) for each in shown], rows, class_="scroll data"), notes


def _text(value: Any) -> str:
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def _cell(value: Any) -> Markup:
    text = _text(value)
    rest = tag("small", f"… {len(text) - WIDTH:,} more characters") if len(text) > WIDTH else None
    kind = "none" if value in (None, "") else "long" if len(text) > 40 else None
    return tag("td", cut(text[:WIDTH], 2 * WIDTH), rest, class_=kind)
