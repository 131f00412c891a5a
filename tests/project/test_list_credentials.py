import json

import pytest

from tests.support.running import chain, project_for

SECRET = "s3cr3tV4lue99"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("url", [f"http://a.test/?x=1&api_key={SECRET}", f"http://ann:{SECRET}@a.test/"])
@pytest.mark.parametrize("form", [str, lambda url: json.dumps({"url": url}).replace("/", "\\/")])
def test_a_credential_is_found_far_down_a_list(tmp_path, url, encoding, form):
    urls = [*(f"http://a.test/?page={n}" for n in range(500)), url]
    (tmp_path / "list").write_text("\n".join(map(form, urls)), encoding)
    project = project_for(tmp_path, chain("t:main", "html:fetch"), settings={"urlsFile": "list"})
    assert SECRET not in project.settings.secrets.redact(url)
