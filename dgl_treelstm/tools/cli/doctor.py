"""``doctor``: what is installed, what works, and how to mend the rest."""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import platform
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

from dgl_treelstm import _dgl_guard
from dgl_treelstm.data.parsing.spacy_dependencies import SpacyParser
from dgl_treelstm.data.parsing.spacy_models import installed_model, missing_model
from dgl_treelstm.engines.dgl_backend import load_dgl
from dgl_treelstm.support.errors import SetupError
from dgl_treelstm.support.files import cache_folder

from .flags import add_command
from .install_dgl import install_dgl


def _package(name: str) -> str:
    importlib.import_module(name)
    return importlib.metadata.version(name)


def _transformers() -> str:
    version = _package("transformers")
    if not importlib.import_module("transformers").is_torch_available():
        raise SetupError(f"transformers {version} needs a later torch")
    return version


def describe_dgl() -> str:
    """The version and the folder of the DGL that Python finds."""
    dgl = load_dgl()
    note = " (without GraphBolt: import dgl_treelstm before dgl)" if _dgl_guard.failure else ""
    return f"{dgl.__version__} in {dgl.__path__[0]}{note}"


def try_engine(engine: str, device: str) -> str:
    """Run a small propagation and its gradient, and raise if the result is wrong."""
    import torch

    from dgl_treelstm.cells import ChildSumTreeLSTMCell
    from dgl_treelstm.engines.batching import Batch
    from dgl_treelstm.engines.dispatch import propagate
    from dgl_treelstm.trees.generators import random_trees

    batch, cell = Batch(random_trees(3)), ChildSumTreeLSTMCell(input_width=4, hidden_width=4)
    x = torch.randn(batch.num_nodes, 4)
    expected = propagate(batch, cell, cell.initial_state(x), engine="planned")["h"]
    found = propagate(
        batch.to(device), cell.to(device), cell.initial_state(x.to(device)), engine=engine
    )["h"]
    found.sum().backward()
    if not torch.allclose(found.cpu(), expected, atol=1e-3):
        raise SetupError("its result differs from the planned engine's on the CPU")
    return "works"


def _gpu() -> str:
    import torch

    if not torch.cuda.is_available():
        raise SetupError(
            "torch sees none" if torch.version.cuda else "this torch is built for the CPU only"
        )
    return ", ".join(
        torch.cuda.get_device_name(number) for number in range(torch.cuda.device_count())
    )


def _parser(language: str) -> str:
    parser = SpacyParser(language=language)
    if installed_model(language) is None:
        raise missing_model(parser.model)
    parser._parse([["a"]])
    return parser.signature


def _check(name: str, probe: Callable[[], str], cure: str = "", needed: bool = True) -> bool:
    """Print what a probe returns, or its error and the cure. Returns whether it worked."""
    try:
        print(f"ok       {name}: {probe()}", flush=True)
    except Exception as error:  # Whatever breaks is what this command reports.
        print(
            f"{'BROKEN ' if needed else 'absent '}  {name}: {error}{cure and '. ' + cure}",
            flush=True,
        )
        return False
    return True


def doctor(_: Namespace) -> None:
    """Check the installation, and say how to fix what does not work."""
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}")
    sound = [_check("torch", partial(_package, "torch"), "pip install torch")]
    is_installed = importlib.util.find_spec("dgl") is not None  # Only prop_nodes needs it.
    has_dgl = _check("DGL", describe_dgl, needed=is_installed)
    sound.append(has_dgl or not is_installed)
    engines = ["prop_nodes", "planned", "fused"] if has_dgl else ["planned", "fused"]
    _check("llvmlite", partial(_package, "llvmlite"), "pip install llvmlite", needed=False)
    for engine in engines:  # Without fused, cells only run more slowly.
        needed = engine != "fused"
        works = _check(f"{engine} on cpu", partial(try_engine, engine, "cpu"), needed=needed)
        sound.append(works or not needed)
    if _check("GPU", _gpu, "A GPU needs a CUDA build of torch; see docs/gpu.md", needed=False):
        for engine in engines:
            _check(f"{engine} on cuda", partial(try_engine, engine, "cuda"), needed=False)
    for language in ("en", "zh"):
        _check(f"parser for {language}", partial(_parser, language), needed=False)
    _check("hf: vectors", _transformers, "pip install 'transformers[torch]'", needed=False)
    _check("Jieba", partial(importlib.metadata.version, "jieba"), "pip install jieba", needed=False)
    sound.append(
        _check(
            "cache",
            lambda: str(cache_folder("")),
            "Set DGL_TREELSTM_CACHE to a folder that you can write",
        )
    )
    if not all(sound):
        raise SystemExit(1)


def add_commands(commands: Any) -> None:
    add_command(commands, doctor)
    add_command(commands, install_dgl)
