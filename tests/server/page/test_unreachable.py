"""What the page says of a site that is down."""

from tests.support.model import ScriptedModel
from tests.support.page import expect, press
from tests.support.served import put, step_graph
from tests.support.sockets import dead_host, refused


def test_a_job_and_a_draft_blame_the_site_and_ask_no_model(tab, api, folder, monkeypatch):
    with dead_host() as dead, ScriptedModel() as model:
        model.use(monkeypatch)
        path = put(
            folder, "down.steps.json", step_graph("down", f"http://{dead}/", config={"autoRepair": True})
        )
        try:
            job = api.run("down")
            tab.goto(f"{api.url}/#/jobs/{job['id']}")
            expect(tab.locator(".problem")).to_have_text(f"{refused(dead)} URL: http://{dead}/")
            expect(tab.locator("svg [data-placement=only]")).to_be_visible()
            expect(tab.locator("svg [data-status=failed]")).to_have_count(0)
        finally:
            path.unlink()
        assert (job["status"], job["steps"], job.get("repair")) == ("failed", [], None)

        tab.get_by_role("link", name="New", exact=True).click()
        tab.get_by_label("Page", exact=True).fill(f"http://{dead}/")
        tab.get_by_label("What do you want").fill("the heading")
        press(tab, "Write the steps")
        expect(tab.get_by_role("alert")).to_have_text(f"{refused(dead)} URL: http://{dead}/")
        assert not model.prompts
