"""Imports point down the list of layers, also those that name a module in a string."""

import ast
import graphlib
import re
from importlib.util import resolve_name

from .helpers import ROOT

LAYERS = [
    *("tools", "training", "tasks", "models", "datasets", "data", "cells", "compiler", "engines"),
    *("trees", "support"),
]
PACKAGE = "dgl_treelstm"
PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / PACKAGE).rglob("*.py")
}


def imports(source, package):
    """The dotted names that a module's text imports, or holds as a string."""
    module = ast.parse(source)
    # The one exception: a method of a Graph imports the function for which it is a shortcut.
    module.body = [x for x in module.body if getattr(x, "name", "") not in ("Graph", "Tree")]
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            name = node.value.partition(":")[0]
            if re.fullmatch(rf"({PACKAGE}|\.)?(\.[a-z_]+)+", name):
                found = resolve_name(name, package)
                yield from [found] * (found in PATHS)


def imported_by(module):
    path = PATHS[module]
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    return set(imports(path.read_text(encoding="utf-8"), package))


def layer(name):
    return (*name.split("."), "")[1] if name.startswith(PACKAGE) else ""


IMPORTS = {module: imported_by(module) for module in PATHS if layer(module) in LAYERS}


def test_every_folder_is_a_layer():
    assert {path.parent.name for path in (ROOT / PACKAGE).glob("*/__init__.py")} == set(LAYERS)


def test_imports_point_down():
    """The engines call the compiler, which reads their schedules, so the two are one layer."""
    upward = [
        (module, name)
        for module, names in IMPORTS.items()
        for name in names
        if layer(name) in LAYERS[: LAYERS.index(layer(module))]
        and {layer(module), layer(name)} != {"compiler", "engines"}
    ]
    assert upward == []


def modules_used_by(module):
    """A name that a package's ``__init__`` holds counts as that file."""
    return {name if name in PATHS else name.rpartition(".")[0] for name in IMPORTS[module]} & {
        *IMPORTS
    }


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: modules_used_by(module) - {module} for module in IMPORTS}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(IMPORTS)


def test_trees_need_neither_torch_nor_dgl():
    used = {name.split(".")[0] for key in IMPORTS if layer(key) == "trees" for name in IMPORTS[key]}
    assert "numpy" in used
    assert not used & {"torch", "dgl"}
