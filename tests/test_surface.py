"""The public surface only grows, and only on purpose. To add to it: python -m tests.test_surface"""

import inspect
import json
from pathlib import Path

import typer

import ripper
import ripper.events
import ripper.testing
from ripper.cli import make_app
from ripper.extract.compiler import FIELD_KEYS, SPEC_KEYS
from ripper.extract.markdown.chunks import CHUNK_KEYS
from ripper.extract.markdown.render import OPTION_KEYS
from ripper.extract.next_page import FOLLOW_KEYS
from ripper.nodes import builtin_dags, builtin_nodes
from tests.support.served import operations

LISTED = Path(__file__).with_name("surface.txt")
# Of these classes, only the members that the docs give are public.
MEMBERS = {
    "Context": "config prepared settings item tries placement failure log http"
    " fail visited stage resource spawn memory enqueue"
    " fetch open unstage note local run_memory key dag dispatcher report_failure",
    "DAG": "",
    "DAGBuilder": "__init__ entrypoint node embedded_dag scatter terminal build name"
    " fetch render submit download extract follow each crawl paginate write markdown then",
    "DAGDocument": "serialize load loads to_dict from_dict",
    "Dispatcher": "register_node register_dag register_middleware register_listener",
    "NodeError": "__init__",
    "Page": "__init__ url status headers html tree json title wikitext",
    "PluginLoader": "__init__ load register_builtin_nodes plugin_dags_in_registration_order",
    "Records": "of",
    "File": "__init__",
    "State": "page output get",
    "Trial": "port output",
}
# These nodes check their config themselves, with no schema.
CONFIG_KEYS = {
    "html:extract": (*SPEC_KEYS, *(f"fields.{key}" for key in FIELD_KEYS)),
    "html:follow": FOLLOW_KEYS,
    "markdown:write": OPTION_KEYS,
    "markdown:chunk": CHUNK_KEYS,
}


def python_name(name, value):
    yield f"python {name}"
    if inspect.isroutine(value):
        for place, each in enumerate(inspect.signature(value).parameters.values()):
            where = "keyword" if each.kind is each.KEYWORD_ONLY else f"argument {place}"
            yield f"python {name} {where} {each.name}{'' if each.default is each.empty else '='}"
    if inspect.isclass(value) and issubclass(value, ripper.events.Event):
        yield from (f"python {name}.{field}" for field in value.__dataclass_fields__)
    for member in MEMBERS.get(name.rpartition(".")[2], "").split():
        yield from python_name(f"{name}.{member}", getattr(value, member))


def keys(schema, prefix):
    if isinstance(schema, list):
        for each in schema:
            yield from keys(each, prefix)
    elif isinstance(schema, dict):
        for key, inner in schema.get("properties", {}).items():
            yield f"{prefix}{key}"
            yield from keys(inner, f"{prefix}{key}.")
        for name, inner in schema.get("$defs", {}).items():
            yield from keys(inner, f"{prefix}({name}) ")
        yield from keys([schema.get(word) for word in ("allOf", "anyOf", "oneOf", "then")], prefix)


def commands(command, name):
    yield f"command {name}"
    for parameter in command.params:
        yield from (f"command {name} {flag}" for flag in parameter.opts if flag.startswith("-"))
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


def surface():
    for module in (ripper, ripper.events, ripper.testing):
        for name in module.__all__:
            yield from python_name(f"{module.__name__}.{name}", getattr(module, name))
    for node in builtin_nodes():
        yield from (f"node {node.name} port {port}" for port in node.ports_for({}))
        yield from keys(node.config_schema, f"node {node.name} config ")
        yield from (f"node {node.name} config {key}" for key in CONFIG_KEYS.get(node.name, ()))
    yield from (f"dag {dag.name}" for dag in builtin_dags())
    for path in Path(ripper.__file__).parent.glob("schemas/*.json"):
        yield from keys(json.loads(path.read_text()), f"{path.name.partition('.')[0]} key ")
    yield from commands(typer.main.get_command(make_app()), "ripper")
    yield from (f"route {method} {path}" for method, path in operations())
    yield from (f"summary {key}" for key in inspect.get_annotations(ripper.Summary))


def test_the_public_surface_is_the_listed_one():
    listed, found = set(LISTED.read_text().splitlines()), set(surface())
    assert listed - found == set(), "programs depend on these"
    assert found - listed == set(), "if these are meant to be public for good, list them"


if __name__ == "__main__":
    LISTED.write_text("\n".join(sorted({*LISTED.read_text().splitlines(), *surface()})) + "\n")
