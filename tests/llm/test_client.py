from dataclasses import replace

import pytest

from ripper.errors import InputError
from ripper.llm import client
from ripper.llm.client import Completion, Message, open_chat
from ripper.llm.endpoint import Endpoint, ModelError
from ripper.llm.rounds import Rejected, answer_in
from tests.support.model import KEY, ScriptedModel, completion
from tests.support.site import HANG_UP, Reply, Site, as_json, redirect

pytestmark = pytest.mark.anyio

SET = {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1", "RIPPER_MODEL": "m"}


async def ask(model, **limits):
    async with open_chat(replace(model.endpoint, **limits)) as chat:
        return await chat.complete([Message("user", "hello")])


@pytest.mark.parametrize(
    ("environment", "said"),
    [
        ({"OPENAI_API_KEY": KEY, "RIPPER_MODEL": "m"}, "OPENAI_BASE_URL is not set"),
        (SET | {"RIPPER_MODEL": " "}, "RIPPER_MODEL is not set"),
        (SET | {"OPENAI_BASE_URL": "localhost:1"}, "must be an http"),
        (SET | {"OPENAI_BASE_URL": f"http://me:{KEY}@127.0.0.1:1"}, "no password"),
        (SET | {"OPENAI_API_KEY": f"{KEY}\nx"}, "no header can carry"),
        (SET | {"RIPPER_MODEL_MAX_CALLS": "0"}, "whole number"),
    ],
)
def test_a_bad_environment_is_named_without_its_key(environment, said):
    with pytest.raises(InputError, match=said) as raised:
        Endpoint.from_environment(environment)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize("path", ["/v1", "/v1/", "/v1/chat/completions"])
def test_the_base_url_may_be_written_in_several_ways(path):
    environment = SET | {"OPENAI_BASE_URL": f"http://127.0.0.1:1{path}?v=2", "OPENAI_API_KEY": KEY}
    endpoint = Endpoint.from_environment(environment | {"RIPPER_MODEL_TIMEOUT_MS": "5"})
    assert (endpoint.chat_url, endpoint.timeout_ms) == ("http://127.0.0.1:1/v1/chat/completions?v=2", 5)
    assert KEY not in repr(endpoint)


async def test_passing_faults_are_retried():
    with ScriptedModel(Reply(status=503), HANG_UP, Reply("<html>a proxy</html>"), "hi") as model:
        assert await ask(model) == Completion("hi")
    assert model.hits[3].headers["authorization"] == f"Bearer {KEY}"
    assert model.hits[3].json == {"model": "scripted", "messages": [{"role": "user", "content": "hello"}]}


async def test_retry_after_is_waited_out_unless_it_is_too_long():
    with ScriptedModel(Reply(status=429, headers={"Retry-After": "0.2"}), "hi") as model:
        await ask(model)
        assert model.hits[1].at - model.hits[0].at >= 0.19
        model.say(Reply(status=429, headers={"Retry-After": "3600"}))
        with pytest.raises(ModelError, match="a pause of 3600 s"):
            await ask(model)


@pytest.mark.parametrize(
    ("reply", "limits", "said", "requests"),
    [
        (as_json({"error": {"message": f"Bad key {KEY[:14]}"}}, status=401), {}, "401.\n.*OPENAI_API_KEY", 1),
        (as_json({"error": f"{KEY} is over the context length"}, status=400), {}, "PAGE_CHARS", 1),
        (Reply(status=500), {}, r"500 \(4 tries\)", 4),
        (Reply(status=500), {"max_calls": 2}, "all 2 calls are spent", 2),
    ],
)
async def test_lasting_faults_end_in_a_cure(reply, limits, said, requests):
    with ScriptedModel(reply) as model, pytest.raises(ModelError, match=said) as raised:
        await ask(model, **limits)
    assert len(model.hits) == requests
    assert KEY[:14] not in str(raised.value)


async def test_a_silent_endpoint_times_out():
    with (
        ScriptedModel(completion("late", delay=5)) as model,
        pytest.raises(ModelError, match="did not answer within"),
    ):
        await ask(model, timeout_ms=20)


async def test_the_key_follows_no_redirect():
    with Site() as other, ScriptedModel(redirect(other.url(), 307)) as model, pytest.raises(ModelError):
        await ask(model)
    assert not other.log


async def test_an_endless_answer_is_cut_off_and_an_echoed_key_is_masked():
    with ScriptedModel(Reply(b"x" * (client.MOST_BYTES + 1)), f"my key is {KEY}") as model:
        assert (await ask(model)).cut_short
        assert (await ask(model)).text == "my key is ${OPENAI_API_KEY}"


@pytest.mark.parametrize(
    "text",
    [
        '{"a": "}"}',
        '```json\n{"a": "}"}\n```',
        'Rows look like {"b": 1}, so:\n```\n{"a": "}"}\n```\nGood luck {',
        '<think>maybe {"b": 1}</think>\nHere: {"a": "}"}',
    ],
)
def test_json_is_found_in_fences_and_talk(text):
    assert answer_in(Completion(text)) == {"a": "}"}


@pytest.mark.parametrize(
    "text",
    ["", "I cannot", '{"fields": {"a": "b"}', "{'a': 1}", '{"a": NaN}', '{"a": "\\ud800"}', '{"a":' * 3000],
)
def test_nonsense_is_rejected(text):
    with pytest.raises(Rejected):
        answer_in(Completion(text))
