"""The loop that every task shares: prompt the model, check its answer, and send the faults back.

A task supplies the prompt and a `check` function, which returns the task's result or raises `Rejected`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, TypeVar

from ripper.errors import Fault, InputError
from ripper.jsonfile import parse_json
from ripper.llm.client import Chat, Completion, Message
from ripper.llm.endpoint import ModelError
from ripper.llm.redactor import Redactor

T = TypeVar("T")
Answer = Mapping[str, Any]

ROUNDS = 4
LONGEST_ANSWER = 20_000
_MOST_FAULTS = 10
_LONGEST_FAULT = 500
_THOUGHTS = re.compile(r"\A.*</think(?:ing)?>", re.DOTALL)
_FENCE = re.compile(r"^[ \t]*```\w*\s*(?=\{)", re.MULTILINE)
_OBJECT = re.compile(r'\{\s*["}]')


class Rejected(Exception):
    """An answer did not pass. `page` is a snapshot of where it went wrong, to show to the model."""

    def __init__(self, *faults: str, page: str = "") -> None:
        super().__init__(*faults)
        self.faults = faults
        self.page = page


def reject_if(faults: Iterable[str], page: str = "") -> None:
    """Raises Rejected if there are any faults."""
    if found := list(dict.fromkeys(faults)):
        raise Rejected(*found, page=page)


def _one_line(fault: Fault) -> str:
    return " ".join(str(Fault(fault.cause, fault.cure, fault.place)).split())


async def prompt_until_accepted(
    chat: Chat, rules: str, task: str, check: Callable[[Answer], Awaitable[T]], redactor: Redactor
) -> T:
    """What `check` returns for the first answer for which it raises neither Rejected nor InputError.

    `rules` is the system prompt and `task` the user's. Raises ModelError when the rounds or calls run out.
    """
    opening = [Message("system", rules), Message("user", task)]
    follow_up: list[Message] = []
    faults: list[str] = []
    rounds = 0
    while rounds < ROUNDS and not (rounds and chat.is_spent):
        rounds += 1
        chat.log(f"Asking {chat.endpoint.model} (round {rounds} of at most {ROUNDS}).")
        completion = await chat.complete([*opening, *follow_up])
        try:
            return await check(answer_in(completion))
        except InputError as error:
            found, page = tuple(map(_one_line, error.faults)), ""
        except Rejected as rejected:
            found, page = rejected.faults, rejected.page
        known = "\n".join((rules, task, page, completion.text))
        faults = [redactor.fault(each[:5000], known)[:_LONGEST_FAULT] for each in found[:_MOST_FAULTS]]
        for fault in faults:
            chat.log(f"  {fault}")
        listed = "".join(f"- {fault}\n" for fault in faults)
        # Only the latest answer is kept, so that the rounds do not outgrow the model's context.
        follow_up = [
            Message("assistant", completion.text[:LONGEST_ANSWER].strip() or "(nothing)"),
            Message(
                "user",
                f"That answer has faults:\n{listed}{'' if page in task else page}\n"
                "Answer again, in full, with one JSON object and nothing else.",
            ),
        ]
    capped = " (RIPPER_MODEL_MAX_CALLS allows no more)" if rounds < ROUNDS else ""
    raise ModelError(
        f"{chat.endpoint.model} gave no answer that passed in {rounds} round{'s' * (rounds > 1)}{capped},"
        " so nothing was changed. The faults of its last answer:" + "".join(f"\n  {each}" for each in faults)
    )


def answer_in(completion: Completion) -> Answer:
    """The JSON object in a reply, which may be fenced or have prose around it. Raises Rejected."""
    text = completion.text.strip()
    if not text.startswith("{"):
        text = _THOUGHTS.sub("", text)
    if completion.cut_short or len(text) > LONGEST_ANSWER:
        raise Rejected(
            "the answer is too long, and was cut short. Give only the JSON object, and keep it short."
        )
    # Only the outermost object is tried: one from inside a broken answer could pass for the whole.
    fence = _FENCE.search(text)
    start = _OBJECT.search(text, fence.end() if fence else 0)
    if start is None:
        raise Rejected("the answer holds no JSON object.")
    try:
        value, _ = json.JSONDecoder(strict=False).raw_decode(text, start.start())
        # Encoding it refuses lone surrogates, and the strict parser refuses NaN and deep nesting.
        answer: Answer = parse_json(json.dumps(value, ensure_ascii=False).encode())
    except json.JSONDecodeError as error:
        raise Rejected(f"the answer is not valid JSON: {error}.") from None
    except (ValueError, RecursionError):
        raise Rejected(
            "the answer nests too deep, or holds a number or a character that JSON does not have."
        ) from None
    return answer
