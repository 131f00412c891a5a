"""A plugin whose one node does what its item says. Tests copy it into their projects."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import anyio

from ripper import node
from ripper.errors import RunError

IN_WORKER = sys.argv[0].endswith("child.py")

if IN_WORKER and os.environ.get("TRIAL_REFUSES_WORKERS"):
    raise RuntimeError("not in a worker, please")


def is_first(marks, name):
    try:
        (marks / name).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


async def until(condition):
    with anyio.fail_after(120):
        while not condition():
            await anyio.sleep(0.1)


@contextmanager
def noting_its_end(marks):
    yield
    (marks / f"closed-{os.getpid()}").touch()


async def meet(marks, item, context):
    """Ends only once `workers` processes hold `items` items between them."""
    (marks / f"met-{os.getpid()}-{item['id']}").touch()
    await context.resource("note", lambda: noting_its_end(marks))

    def all_here():
        pids = [name.split("-")[1] for name in os.listdir(marks) if name.startswith("met-")]  # noqa: PTH208
        return len(set(pids)) >= item.get("workers", 1) and len(pids) >= item.get("items", 1)

    await until(all_here)


async def hold(marks, item, context):
    (marks / f"held-{os.getpid()}-{os.getppid()}").touch()
    await until((marks / "go").exists)


async def die(marks, item, context):
    os.kill(os.getpid(), signal.SIGKILL)


async def die_once(marks, item, context):
    if is_first(marks, f"died-{item['id']}"):
        os._exit(9)


async def outwait_a_death(marks, item, context):
    if is_first(marks, f"ran-{item['id']}"):
        await anyio.sleep(120)


async def outwait_deaths(marks, item, context):
    """Is under way at the first two deaths."""
    if is_first(marks, f"ran-{item['id']}") or is_first(marks, f"ran-again-{item['id']}"):
        await anyio.sleep(120)


async def count(marks, item, context):
    with (marks / f"ran-{item['id']}").open("a") as file:
        file.write("x")


async def stick(marks, item, context):
    grandchild = subprocess.Popen(["sleep", "120"])
    (marks / f"stuck-{os.getpid()}-{grandchild.pid}").touch()
    re.match(r"(a+)+b", "a" * 60)  # holds the interpreter's lock for years


async def block(marks, item, context):
    """Blocks the worker's event loop from the mark "block" until the mark "unblock"."""
    await until((marks / "block").exists)
    (marks / "blocked").touch()
    while not (marks / "unblock").exists():
        time.sleep(0.01)


async def talk(marks, item, context):
    print("said on standard output")
    os.write(1, b"\0" * 8)
    context.log.warning("logged %s", context.settings.input.get("token"))


async def crash(marks, item, context):
    raise KeyError("oops")


async def stop_once(marks, item, context):
    if is_first(marks, "stopped"):
        raise RunError("the licence ran out")


async def fail_later(marks, item, context):
    async def task():
        raise ValueError("in the background")

    context.spawn(task)
    await anyio.sleep(0.01)


async def read_beside(marks, item, context):
    item["read"] = (Path(__file__).parent / "data.txt").read_text()
    item["from"] = str(Path(__file__).parent)


@node("trial:act", ports=("success",))
async def act(state, context):
    item = dict(context.item)
    if "do" in item:
        await globals()[item["do"]](Path(state["input.marks"]), item, context)
    state.output = {**item, "pid": os.getpid()}
    return "success"


def register(dispatcher):
    dispatcher.register_node(act)
