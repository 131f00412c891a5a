"""What becomes of a repair that does not work out. One that does is in test_step_jobs.py."""

import json
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from ripper.llm import steps
from ripper.llm.endpoint import ModelError
from ripper.server.jobs.auto_repair import AutoRepair
from ripper.server.jobs.model import JobReport
from ripper.server.jobs.store import JobStore
from ripper.server.services.catalog import ServiceCatalog
from ripper.settings.model import Settings
from tests.support.served import put, step_graph

pytestmark = pytest.mark.anyio

SHOP = step_graph("shop", "http://127.0.0.1/", config={"autoRepair": True})


@pytest.fixture
def fail_a_job(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1/v1")
    monkeypatch.setenv("RIPPER_MODEL", "never-asked")
    put(tmp_path, "shop.steps.json", SHOP)
    catalog = ServiceCatalog(tmp_path / "services", Settings())
    with closing(JobStore(tmp_path / ".jobs")) as store:
        repair = AutoRepair(catalog, store, Settings())

        async def fail_a_job(repair_step):
            monkeypatch.setattr(steps, "repair_step", repair_step)
            service, report = catalog.find("shop"), JobReport(error="no h1")
            await repair.after_failure(
                store.add(service.job_spec({}), None), service.step_graph, tmp_path, report
            )
            assert (report.error, report.repair["outcome"]) == ("no h1", "failed")
            return report.repair["error"]

        yield fail_a_job


async def test_a_failed_repair_changes_nothing_and_is_not_tried_again_at_once(fail_a_job, tmp_path):
    async def give_up(*_, **__):
        raise ModelError("no answer passed")

    assert await fail_a_job(give_up) == "no answer passed"
    assert "minutes ago" in await fail_a_job(give_up)
    assert [json.loads(path.read_text()) for path in (tmp_path / "services").iterdir()] == [SHOP]


async def test_an_edit_made_during_a_repair_stands(fail_a_job, tmp_path):
    edited = SHOP | {"description": "edited"}

    async def slowly(step_graph, *_, **__):
        put(tmp_path, "shop.steps.json", edited)
        return steps.StepRepair(replace(step_graph, config={}), "only", "no h1", "a", "b", 1)

    assert "edited" in await fail_a_job(slowly)
    assert json.loads((tmp_path / "services/shop.steps.json").read_text()) == edited


async def test_the_result_of_a_repair_keeps_no_password(tmp_path, monkeypatch):
    async def repair_step(step_graph, given, *_, **__):
        return SimpleNamespace(step_graph=step_graph, result=given, step="only", before="", after="")

    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1/v1")
    monkeypatch.setenv("RIPPER_MODEL", "never-asked")
    monkeypatch.setattr(steps, "repair_step", repair_step)
    put(tmp_path, "shop.steps.json", SHOP)
    catalog = ServiceCatalog(tmp_path / "services", Settings())
    service, report = catalog.find("shop"), JobReport(error="no h1")
    with closing(JobStore(tmp_path / ".jobs")) as store:
        job = store.add(service.job_spec({"password": "sunshine", "q": "tea"}), None)
        await AutoRepair(catalog, store, Settings()).after_failure(job, service.step_graph, tmp_path, report)
    assert report.result == {"password": "${password}", "q": "tea"}
