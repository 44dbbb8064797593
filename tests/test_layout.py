"""Imports point down the list of layers, also those that name a module in a string."""

import ast
import graphlib
import inspect
import pickle
import pkgutil
import re
from importlib.util import resolve_name

import pytest
from dgl_treelstm._moved import MOVED

import dgl_treelstm as dt
from dgl_treelstm._shortcuts import FUNCTIONS

from .helpers import ROOT

LAYERS = [
    *("cli", "experiments", "inspection", "indexing", "api", "exporting", "training", "tasks"),
    *("models", "embeddings", "datasets", "corpus", "reading", "parsing", "cells", "engines"),
    *("graphs", "trees", "support"),
]
PACKAGE = "dgl_treelstm"
PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / PACKAGE).rglob("*.py")
}


def imports(source, package):
    """The dotted names that a module's text imports, or holds as a string."""
    for node in ast.walk(ast.parse(source)):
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


def test_imports_in_functions_and_strings_are_seen():
    source = "def f():\n from ..cli import main\n load('..api.fitting', 'dgl_treelstm.tasks.labels.tag:Tag')"
    assert set(map(layer, imports(source, f"{PACKAGE}.trees"))) == {"cli", "api", "tasks"}


def test_every_folder_is_a_layer():
    assert {path.parent.name for path in (ROOT / PACKAGE).glob("*/__init__.py")} == set(LAYERS)


def test_imports_point_down():
    upward = [
        (module, name)
        for module, names in IMPORTS.items()
        for name in names
        if layer(name) in LAYERS[: LAYERS.index(layer(module))]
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


def test_the_tree_stands_alone():
    assert modules_used_by(f"{PACKAGE}.trees.tree") == {f"{PACKAGE}.trees.validation"}
    assert modules_used_by(f"{PACKAGE}.trees.validation") == {f"{PACKAGE}.support.errors"}


def methods_called_by(module):
    nodes = ast.walk(ast.parse(PATHS[module].read_text(encoding="utf-8")))
    return {getattr(node.func, "attr", None) for node in nodes if isinstance(node, ast.Call)}


@pytest.mark.parametrize("method", FUNCTIONS)
def test_a_shortcut_of_the_tree_fits_its_function_and_leads_down(method):
    """A call counts as an import of the function, so it may lead neither up nor in a circle."""
    function = pkgutil.resolve_name(FUNCTIONS[method])
    own = inspect.signature(getattr(dt.Tree, method)).parameters.values()
    inspect.signature(function).bind(
        *(None for each in own if each.kind != each.KEYWORD_ONLY),
        **{each.name: None for each in own if each.kind == each.KEYWORD_ONLY},
    )
    home = function.__module__
    below = {
        module for module in IMPORTS if layer(module) in LAYERS[LAYERS.index(layer(home)) + 1 :]
    }
    waiting = [home]
    for module in waiting:
        waiting += modules_used_by(module) - set(waiting)
    below = (below | set(waiting)) - {dt.Tree.__module__}
    assert [module for module in below if method in methods_called_by(module)] == []


@pytest.mark.parametrize("old", MOVED)
def test_an_old_path_has_the_names_of_its_new_homes(old):
    module = pkgutil.resolve_name(f"{PACKAGE}.{old}:")
    assert f"{PACKAGE}.{old}" not in PATHS
    for home in MOVED[old].split():
        new = vars(pkgutil.resolve_name(f"{PACKAGE}.{home}:"))
        own = [name for name in new if getattr(new[name], "__module__", "") == new["__name__"]]
        assert all(getattr(module, name) is new[name] for name in own)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("trees.python_syntax", "from_ast"),
        ("trees.adapters", "from_nltk"),
        ("trees.adapters", "to_networkx"),
        ("parsing.spacy_parser", "parse"),
    ],
)
def test_a_pickle_finds_a_function_that_has_moved(module, name):
    assert pickle.loads(f"c{PACKAGE}.{module}\n{name}\n.".encode()) is getattr(dt, name)


def test_trees_need_neither_torch_nor_dgl():
    used = {name.split(".")[0] for key in IMPORTS if layer(key) == "trees" for name in IMPORTS[key]}
    assert "numpy" in used
    assert not used & {"torch", "dgl"}


def test_the_loop_knows_no_task_and_no_architecture():
    used = {name for key in IMPORTS if layer(key) == "training" for name in IMPORTS[key]}
    assert {name.split(".")[2] for name in used if layer(name) in ("tasks", "models")} == {"driver"}
