"""Step graphs as web tests: a graph that fails is a test that fails."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ripper.browser.service import Service
from ripper.errors import InputError, printable
from ripper.jsonfile import shown_path
from ripper.runner.steps.files import file_stems, read_any
from ripper.runner.steps.running import GraphReport, run_service
from ripper.settings import Settings


@dataclass(frozen=True)
class Case:
    file: str
    name: str
    report: GraphReport
    seconds: float = 0.0


def refused(error: InputError) -> GraphReport:
    return GraphReport("failed", error=str(error), exit_code=2)


async def run_tests(
    files: Sequence[Path],
    settings: Settings,
    *,
    given: Mapping[str, Any] | None = None,
    out: Path | None = None,
    on_case: Callable[[Case], None] = lambda _: None,
) -> list[Case]:
    """Run each service in each file or folder: with `given`, else once for each of its input's `examples`."""
    cases: list[Case] = []
    services: list[Service] = []
    for path in (each for file in files for each in (sorted(file.rglob("*.steps.json")) or [file])):
        try:
            services += read_any(path)
        except InputError as error:
            cases.append(Case(shown_path(path), path.name, refused(error)))
            on_case(cases[-1])
    for service, stem in zip(services, file_stems(services), strict=True):
        inputs = [given] if given is not None else (service.input_schema or {}).get("examples") or [{}]
        for number, each in enumerate(inputs, 1):
            suffix, started = f"-{number}" * (len(inputs) > 1), time.monotonic()
            folder = (out or settings.output.base_path) / (stem + suffix)
            try:
                report = await run_service(service, each, settings, out=folder)
            except InputError as error:
                report = refused(error)
            cases.append(Case(service.file, service.name + suffix, report, time.monotonic() - started))
            on_case(cases[-1])
    return cases


def junit(cases: Sequence[Case]) -> str:
    """JUnit XML with a suite for each file. A graph that fails is a failure, and bad input is an error."""
    root = Element("testsuites", _totals(cases))
    for file in dict.fromkeys(case.file for case in cases):
        own = [case for case in cases if case.file == file]
        suite = SubElement(root, "testsuite", {"name": _xml(file), **_totals(own)})
        for case in own:
            names = {"name": _xml(case.name), "classname": _xml(file)}
            test = SubElement(suite, "testcase", names, time=f"{case.seconds:.3f}")
            if error := _xml(case.report.error or ""):
                tag = "error" if case.report.exit_code == 2 else "failure"
                SubElement(test, tag, message=error.partition("\n")[0]).text = error
            SubElement(test, "system-out").text = _xml(_story(case.report))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _totals(cases: Sequence[Case]) -> dict[str, str]:
    codes = [case.report.exit_code for case in cases]
    counts = {"tests": len(cases), "failures": codes.count(1), "errors": codes.count(2)}
    return {key: str(each) for key, each in counts.items()} | {"time": f"{sum(c.seconds for c in cases):.3f}"}


def _story(report: GraphReport) -> str:
    lines = [f"{step.id}: {step.status}, {step.iterations} tries, {step.ms:.0f} ms" for step in report.steps]
    if report.out:  # the form in which Jenkins and GitLab find attachments
        lines += [
            f"[[ATTACHMENT|{report.out / step.screenshot}]]" for step in report.steps if step.screenshot
        ]
    return "\n".join(lines)


def _xml(text: str) -> str:
    """Without the characters that XML 1.0 cannot hold in any form."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
