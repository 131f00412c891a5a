"""Finds, registers and validates everything that an entry document refers to.

A name such as `shop:parse` is looked up by its namespace, `shop`: among the built-ins, then in the project's
`plugins/` folder, then among installed entry points. A DAG may also be in a document beside the entry. A file
`shop.py` may be any script, so it is imported last, and only for a name that is still missing. Only the
namespaces that are referred to are loaded. Faults are collected, so that a user sees them all at once.
"""

from __future__ import annotations

import graphlib
import inspect
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from ripper.engine.dispatcher import Dispatcher
from ripper.engine.node import Node
from ripper.errors import (
    Fault,
    InputError,
    UnknownConverterFault,
    UnknownNodeFault,
    UnknownSinkFault,
    did_you_mean,
)
from ripper.export.sinks import FILE_SINKS, open_file_sink
from ripper.export.sql import open_sql_sink
from ripper.extract.conversion import BUILT_IN_CONVERTERS
from ripper.graph.lists import entry_faults, place_of_dag, read_documents, with_entry_first
from ripper.graph.model import DAG, FAILURE_NODES, Buildable, as_dag
from ripper.graph.validation import embedding_faults, validate
from ripper.nodes import BUILTIN_PREFIXES, builtin_dags, builtin_nodes
from ripper.project.given import GivenCode
from ripper.project.imports import (
    PythonFile,
    faults_of,
    forget_package,
    import_file,
    import_users_module,
    private_package,
)
from ripper.project.installed import installed_plugins
from ripper.project.marks import read_mark
from ripper.project.registration import carried_nodes, dags_in, register_plugin
from ripper.project.seam_names import missing_seams
from ripper.stepgraph.shape import is_step_graph_file
from ripper.store.recordfiles import FILE_TYPES
from ripper.store.targets import SQL_SINK
from ripper.textfile import shown_path

ReadResult = tuple[list[DAG], list[Fault]]

_AUDIT_CURE = "Route past it: every run lists its failures in failures.json, and its totals in summary.json."
# Ripperoni's built-in nodes that work through a plugin's TypeScript services, and what to use instead.
_RIPPERONI_ONLY = {
    "reconcile:identity": _AUDIT_CURE,
    "report:crawl-health": _AUDIT_CURE,
    "resolve:link": 'Route to "error:capture" instead, or to a node of your own that reads context.failure.',
}


def namespace_of(name: str) -> str:
    return name.partition(":")[0]


def read_dags(path: Path) -> ReadResult:
    """The DAGs in a document or a step-graph file, as far as they can be read, and the file's faults."""
    path = Path(shown_path(path))
    if not is_step_graph_file(path):
        return read_documents(path)
    from ripper.stepgraph.conversion import read_step_dags

    try:
        return [replace(dag, file=str(path)) for dag in read_step_dags(path)], []
    except InputError as error:
        return [], list(error.faults)


def _documents_in(folder: Path, prefix: str = "") -> list[Path]:
    found = [*folder.glob(f"{prefix}*.dag.jsonld"), *folder.glob(f"{prefix}*.steps.json")]
    return sorted(path for path in found if not path.name.startswith("."))


class PluginLoader:
    """Loads one project. `folder` is the state file's, and holds `plugins/`."""

    BUILTIN_PREFIXES = BUILTIN_PREFIXES

    def __init__(
        self,
        folder: Path | str = ".",
        *,
        nodes: Iterable[Node] = (),
        plugins: Sequence[str] = (),
        files: Sequence[Path | PythonFile] = (),
        given: GivenCode | None = None,
    ) -> None:
        """`nodes` are registered as given, and no plugin is looked up for their namespaces.

        The namespaces in `plugins`, and the Python `files`, are loaded whether or not a node refers to them.
        """
        self._wanted_plugins, self._wanted_files, self._given = plugins, files, given
        self._top_level: dict[str, Node] = {}  # they yield to a node that a `register` gives the same name
        self._looked_beside: set[str] = set()  # namespaces for which `<namespace>.py` has been looked for
        self._tried_files: set[Path] = set()
        self.files: list[PythonFile] = []  # the plugins that were loaded as single files
        self._plugins = Path(folder).absolute() / "plugins"
        self._package: str | None = None
        self._dispatcher = Dispatcher()
        self._faults: list[Fault] = []
        self._found: dict[str, DAG] = {}  # by name; they are registered once all are known
        self._has_plugin: dict[str, bool] = {}  # for each namespace that has been looked up
        self._broken: set[str] = set()  # namespaces whose plugin raised an error
        self.sources: list[Path] = []  # the Python files of the plugins that were loaded
        for node in nodes:
            self._dispatcher.register_node(node)
            self._has_plugin[namespace_of(node.name)] = True

    @property
    def has_broken_plugin(self) -> bool:
        return bool(self._broken)

    @staticmethod
    def register_builtin_nodes(dispatcher: Dispatcher) -> None:
        for node in builtin_nodes():
            dispatcher.register_node(node)
        for dag in builtin_dags():
            dispatcher.register_dag(dag)
        for name, converter in BUILT_IN_CONVERTERS.items():
            dispatcher.register_converter(name, converter)
        for format in FILE_SINKS:
            dispatcher.register_sink(format, open_file_sink, whole=True)
        dispatcher.register_sink(SQL_SINK, open_sql_sink)

    @staticmethod
    def plugin_dags_in_registration_order(dags: Iterable[DAG]) -> list[DAG]:
        """Leaves first: each DAG comes after those that it uses."""
        by_name = {dag.name: dag for dag in dags}
        uses = {name: [used for used in dag.dags_used if used in by_name] for name, dag in by_name.items()}
        try:
            return [by_name[name] for name in graphlib.TopologicalSorter(uses).static_order()]
        except graphlib.CycleError:
            raise InputError(*embedding_faults(by_name)) from None

    def load(
        self, entry: Path | str | DAG | Buildable, others: Sequence[DAG | Buildable] = ()
    ) -> tuple[Dispatcher, DAG]:
        """The dispatcher and the entry DAG. Raises InputError with every fault in every file."""
        entry = entry if isinstance(entry, Path | str) else as_dag(entry)
        dispatcher, dag, faults = self.try_load(entry, [as_dag(each) for each in others])
        if faults or dag is None:
            raise InputError(*faults)
        return dispatcher, dag

    def try_load(
        self,
        entry: Path | str | DAG,
        others: Sequence[DAG] = (),
        *,
        named: Sequence[str] = (),
        near: Path | None = None,
        to_run: bool = False,
    ) -> tuple[Dispatcher, DAG | None, list[Fault]]:
        """Like `load`, but returns the faults together with whatever could be loaded.

        `named` are DAGs that the settings refer to, which are looked for as the entry's own are. If
        the entry is no file, documents are looked for beside the document `near`. A file that lists
        several DAGs needs a single entry among them only if it is loaded `to_run`.
        """
        self.register_builtin_nodes(self._dispatcher)
        self._found.update(self._dispatcher.dags)
        dags, self._faults = ([entry], []) if isinstance(entry, DAG) else read_dags(Path(entry))
        if not dags:
            return self._dispatcher, None, self._faults
        if dags[0].file.endswith(".jsonld"):
            dags = with_entry_first(dags, named)
            self._faults += entry_faults(dags, named) if to_run and not self._faults else []
        beside = near if isinstance(entry, DAG) else Path(entry)
        for dag in (*dags, *others):
            self._add(dag)
        self._load_wanted(beside)
        self._follow_references(beside, named)
        has_documents = not isinstance(entry, DAG)
        while (has_documents and self._load_builders()) or self._load_missing_from_files(beside, named):
            self._follow_references(beside, named)
        self._load_missing_seams(beside)
        self._register(dags[0])
        return self._dispatcher, dags[0], list(dict.fromkeys(self._faults))

    def _load_wanted(self, entry: Path | None) -> None:
        """Load the files and namespaces that were asked for by name."""
        if given := self._given:
            self._top_level.update({node.name: node for node in given.nodes})
            self._run_register("register", lambda: given.register, "register")
        for file in self._wanted_files:
            self._load_file(file)
        for namespace in self._wanted_plugins:
            self._load_namespace(namespace)
            is_known = any(namespace_of(name) == namespace for name in self._top_level)
            if not (self._has_plugin[namespace] or self._load_beside(namespace, entry) or is_known):
                near = (
                    path.stem for folder in (self._plugins, self._plugins.parent) for path in folder.glob("*")
                )
                cure = did_you_mean(namespace, set(near) - {namespace}) or (
                    f"Give a namespace, such as shop for shop.py or {shown_path(self._plugins)}/shop/."
                )
                self._faults.append(
                    Fault(f'there is no plugin "{namespace}".', cure, 'the setting "plugins"')
                )

    def _load_builders(self) -> bool:
        """Load the files that built the known documents, if they are plugins. Returns whether any is new."""
        before = len(self._tried_files)
        for dag in list(self._found.values()):
            if (mark := read_mark(dag.file)) and mark.plugin:
                file = Path(dag.file).with_name(mark.python)
                if not file.is_file():
                    cause = f"it needs the code in {file}, which built it and is gone."
                    cure = 'Run `ripper build` on the file that has that code now, or take "builtFrom" out.'
                    self._faults.append(Fault(cause, cure, file=dag.file))
                elif all(file.resolve() != each.resolve() for each in self.sources):
                    self._load_file(file)
        return len(self._tried_files) > before

    def _load_missing_from_files(self, entry: Path | None, named: Sequence[str]) -> bool:
        """Import `<namespace>.py` for a name that is still missing. Returns whether there was one."""
        nodes = {name for dag in self._found.values() for name in dag.nodes_used}
        if nodes - self._dispatcher.nodes.keys() - self._top_level.keys():
            self._take_carried_nodes()
        dags = {*named, *(name for dag in self._found.values() for name in dag.dags_used)}
        missing = (nodes - self._dispatcher.nodes.keys() - self._top_level.keys()) | (
            dags - self._found.keys()
        )
        if any(self._load_beside(each, entry) for each in sorted(set(map(namespace_of, missing)))):
            return True
        # A file such as error.py may be any script, so it is imported only if it names the built-in node.
        replaceable = (name for name in FAILURE_NODES if name in nodes)
        return any(self._load_beside(namespace_of(name), entry, naming=name) for name in replaceable)

    def _take_carried_nodes(self) -> None:
        """Take the nodes that a loaded file gives to its builders, as in `.then(helpers.clean)`."""
        for file in self.files:
            with suppress(InputError):  # a build reports the faults of its DAGs
                for node in carried_nodes(dags_in(file).values()):
                    self._top_level.setdefault(node.name, node)

    def _load_missing_seams(self, entry: Path | None) -> None:
        """Look for an unknown sink or converter in the namespace of its name, and then of its DAG."""
        for dag in list(self._found.values()):
            for name in sorted(missing_seams(dag, self._dispatcher)):
                for namespace in map(namespace_of, (name, dag.name) if ":" in name else (dag.name,)):
                    if name in missing_seams(dag, self._dispatcher):
                        self._load_namespace(namespace)
                    if name in missing_seams(dag, self._dispatcher):
                        self._load_beside(namespace, entry)

    def _load_beside(self, namespace: str, entry: Path | None, *, naming: str = "") -> bool:
        """Load `<namespace>.py` from beside the state file or the entry, if it has the text `naming`."""
        if namespace in self._looked_beside or namespace in (*BUILTIN_PREFIXES, *self._broken):
            return False
        self._looked_beside.add(namespace)
        loaded = (file.path.parent for file in self.files)
        for folder in (self._plugins.parent, *([entry.parent] if entry else []), *loaded):
            file = folder / f"{namespace}.py"
            if namespace.replace("-", "_").isidentifier() and file.is_file():
                if naming and naming.encode() not in file.read_bytes():
                    continue
                self._has_plugin[namespace] = True
                self._load_file(file)
                return True
        return False

    def _load_file(self, file: Path | PythonFile) -> None:
        path = (file if isinstance(file, Path) else file.path).absolute()
        if path.resolve() in self._tried_files:
            return
        self._tried_files.add(path.resolve())

        def load() -> ModuleType:
            imported = import_file(path, self._plugins.parent) if isinstance(file, Path) else file
            weakref.finalize(self._dispatcher, id, imported)  # keeps it imported while its nodes are in use
            self.files.append(imported)
            self.sources += [path, *imported.helpers]
            return imported.module

        self._run_register(path.stem, load, path)

    def _add(self, dag: DAG) -> None:
        """Add a DAG, and the bodies and nodes that it carries if it was built in this process."""
        for body in dag.bodies:
            self._add(body)
        for node in dag.node_objects:
            if isinstance(node, Node) and not node.is_replaceable:
                self._top_level.setdefault(node.name, node)
        known = self._found.setdefault(dag.name, dag)
        if known != dag:
            cause = f'DAG "{dag.name}" is also defined in {known.file or "Ripper or a plugin"}.'
            self._faults.append(Fault(cause, "Rename or remove one of them.", file=dag.file))

    def _follow_references(self, entry: Path | None, named: Sequence[str]) -> None:
        """Load what the known DAGs refer to, and what that refers to, until nothing new turns up."""
        neighbours: list[ReadResult] | None = None
        followed: set[str] = set()
        for name in named:
            self._load_namespace(namespace_of(name))
        while pending := [dag for name, dag in self._found.items() if name not in followed]:
            followed.update(dag.name for dag in pending)
            for name in (name for dag in pending for name in (*dag.nodes_used, *dag.dags_used)):
                self._load_namespace(namespace_of(name))
            if wanted := {name for dag in pending for name in (*dag.dags_used, *named)}:
                if neighbours is None:
                    neighbours = self._neighbours_of(entry) if entry else []
                self._take_neighbours(wanted, neighbours)
        if any(name not in self._found for dag in self._found.values() for name in (*dag.dags_used, *named)):
            for dags, faults in neighbours or ():
                if not dags:  # the unreadable file may hold the missing DAG
                    self._faults += faults
                # The others are registered so that validation can suggest their names.
                self._dispatcher.dags.update({dag.name: dag for dag in dags if dag.name not in self._found})

    def _neighbours_of(self, entry: Path) -> list[ReadResult]:
        """The documents beside an entry document or Python file. Two Python files may use the same names."""
        read = {path: read_dags(path) for path in _documents_in(entry.parent) if not path.samefile(entry)}
        is_python = entry.suffix == ".py"
        python = entry.name if is_python else mark.python if (mark := read_mark(entry)) else None
        if python is None:
            return list(read.values())
        own = [path for path in read if (mark := read_mark(path)) and mark.python == python]
        names = {*self._found, *(dag.name for path in own for dag in read[path][0])}
        others = [
            each
            for path, each in read.items()
            if path not in own and not any(dag.name in names for dag in each[0])
        ]
        # A Python file's DAGs are known already, so its other documents are left over.
        return others if is_python else [*(read[path] for path in own), *others]

    def _take_neighbours(self, wanted: set[str], neighbours: list[ReadResult]) -> None:
        """Add the `wanted` DAGs from the documents beside the entry."""
        for dags, faults in neighbours:
            for dag in dags:
                if dag.name in wanted:
                    self._faults += faults
                    self._add(dag)

    def _load_namespace(self, namespace: str) -> None:
        if namespace in self._has_plugin:
            return
        self._has_plugin[namespace] = True
        folder, file = self._plugins / namespace, self._plugins / f"{namespace}.py"
        local = namespace.replace("-", "_").isidentifier() and (folder.is_dir() or file.is_file())
        if namespace in BUILTIN_PREFIXES:
            if local:
                cause = f'"{namespace}" is a built-in prefix, which a plugin cannot take.'
                self._faults.append(Fault(cause, "Rename the plugin and its nodes.", file=shown_path(folder)))
        elif local:
            if self._tried_files & {(folder / "__init__.py").resolve(), file.resolve()}:
                pass  # it is the file that was named on the command line
            elif (folder / "__init__.py").is_file() or file.is_file():
                self._run_register(namespace, lambda: self._import(namespace), folder)
            elif any(folder.glob("*.py")):
                self._has_plugin[namespace] = False
            self._read_plugin(folder if folder.is_dir() else file)
        else:
            self._load_installed(namespace)

    def _import(self, namespace: str) -> ModuleType:
        if self._package is None:
            self._package = private_package(self._plugins)
            weakref.finalize(self._dispatcher, forget_package, self._package)
        return import_users_module(
            f"{self._package}.{namespace}", self._plugins.parent, self._plugins, self._plugins / namespace
        )

    def _load_installed(self, namespace: str) -> None:
        point = installed_plugins().get(namespace)
        self._has_plugin[namespace] = point is not None
        if point and (plugin := self._run_register(namespace, point.load, point.value)):
            file = Path(inspect.getfile(inspect.getmodule(plugin) or inspect))
            self._read_plugin(file.parent if file.name == "__init__.py" else file)

    def _run_register(self, namespace: str, load: Callable[[], object], where: Path | str) -> object | None:
        """Import a plugin and call its `register`. Returns the plugin, or None after noting its faults."""
        own = Dispatcher()
        try:
            plugin = load()
            top_level = register_plugin(plugin, own, namespace)
            for node in own.nodes.values():
                self._dispatcher.register_node(node)
            for middleware in own.middleware:
                self._dispatcher.register_middleware(middleware)
            for listener in own.listeners:
                self._dispatcher.register_listener(listener)
            for name, converter in own.converters.items():
                self._dispatcher.register_converter(name, converter)
            for name, sink in own.sinks.items():
                if name in FILE_TYPES:
                    raise InputError(Fault(f'there is already a sink "{name}".', "Give yours another name."))
                self._dispatcher.register_sink(name, sink.factory, whole=sink.whole)
        except (Exception, SystemExit) as error:
            self._faults += faults_of(error, where)
            self._broken.add(namespace)
            return None
        for node in top_level:
            # A node that was only imported from another plugin must not hide that plugin's own.
            if namespace_of(node.name) == namespace or node.name not in self._top_level:
                self._top_level[node.name] = node
        for dag in own.dags.values():
            self._add(dag)
        return plugin

    def _read_plugin(self, place: Path) -> None:
        """Note a plugin's Python files, and add the documents in its folder."""
        if place.is_file():
            self.sources.append(place)
            return
        self.sources += sorted(place.rglob("*.py"))
        for path in _documents_in(place, "**/"):
            dags, faults = read_dags(path)
            self._faults += faults
            for dag in dags:
                if namespace_of(dag.name) in BUILTIN_PREFIXES:
                    cure = f'Start it with "{place.name}:".'
                    self._faults.append(
                        Fault(f'"{dag.name}" takes a built-in prefix.', cure, "name", dag.file)
                    )
                self._add(dag)

    def _register(self, entry: DAG) -> None:
        """Put the DAGs into the dispatcher, leaves first and the entry last, and validate each."""
        for name, node in self._top_level.items():
            if self._dispatcher.nodes.setdefault(name, node).is_replaceable:
                self._dispatcher.nodes[name] = node
        if self._given:
            self._dispatcher.nodes.update({node.name: node for node in self._given.nodes})
        dags = [*(dag for dag in self._found.values() if dag.name != entry.name), entry]
        try:
            ordered = self.plugin_dags_in_registration_order(dags)
        except InputError as error:
            self._faults += error.faults
            ordered = dags
        for dag in sorted(ordered, key=lambda dag: dag.name == entry.name):
            self._dispatcher.dags[dag.name] = dag
        listed = Counter(dag.file for dag in dags if dag.file.endswith(".jsonld"))
        for dag in reversed(dags):
            place = place_of_dag(dag.name) if listed[dag.file] > 1 else ""
            faults = (fault.within(place, dag.file) for fault in validate(dag, self._dispatcher))
            self._faults += filter(None, map(self._explain_unknown_node, faults))

    def _explain_unknown_node(self, fault: Fault) -> Fault | None:
        """Drop an unknown node whose plugin has already failed, and say so if it has no plugin at all."""
        if isinstance(fault, UnknownSinkFault | UnknownConverterFault) and self._broken:
            return None  # the plugin that failed may be the one that registers it
        if not isinstance(fault, UnknownNodeFault):
            return fault
        name = fault.node
        namespace = namespace_of(name)
        if namespace in self._broken or len(self.files) < len(self._tried_files):
            return None
        if name in _RIPPERONI_ONLY:
            return replace(fault, cure=f"It is Ripperoni's, and Ripper lacks it. {_RIPPERONI_ONLY[name]}")
        if (
            self._has_plugin.get(namespace, True)
            or any(namespace_of(each) == namespace for each in self._dispatcher.nodes)
            or did_you_mean(namespace, BUILTIN_PREFIXES)
            or ":" not in name
        ):
            return fault
        cure = (
            f"It has no plugin: write {shown_path(self._plugins / namespace)}/__init__.py, or {namespace}.py."
        )
        return replace(fault, cure=cure)
