"""Compiling LLVM's assembly language for this processor, with the result kept on disk."""

from __future__ import annotations

import ctypes
import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import llvmlite
from llvmlite import binding

from dgl_treelstm.support.files import cache_folder, digest, replacing
from dgl_treelstm.support.hashes import code_digest
from dgl_treelstm.support.logs import log

from .assembly import Module

if not hasattr(binding, "create_pass_builder"):
    raise ImportError(f"llvmlite {llvmlite.__version__} is older than 0.44")
if binding.llvm_version_info < (20,):  # Later versions start by themselves, and refuse this.
    binding.initialize()

PROCESSOR: str = binding.get_host_cpu_name()
FEATURES: str = binding.get_host_cpu_features().flatten()
#: Stands for all the code that writes modules. Writing one only to name it would be slow.
_WRITERS = code_digest("compiler/cpu/*.py", "compiler/layout.py")
_LOCK = threading.Lock()
#: Code lives as long as its engine does.
_ENGINES: list[Any] = []


def _machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(PROCESSOR, FEATURES, 2, relocation, jit=True)


def _object_code(source: str) -> bytes:
    """Optimise and compile a module's text."""
    machine, module = _machine(), binding.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = options.loop_vectorization = options.loop_interleaving = False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    code: bytes = machine.emit_object(module)
    return code


@cache
def _report_unsaved() -> None:
    log.warning(
        "compiled code cannot be saved, so each run compiles it again: "
        "set DGL_TREELSTM_CACHE to a folder that you can write"
    )


def _kept_object_code(write: Callable[..., Any], arguments: tuple[Any, ...]) -> bytes:
    """A module's machine code, from the cache on disk or else compiled and stored there.

    A file starts with the hash of the rest, since running damaged code would crash.
    """
    machine = PROCESSOR, FEATURES, binding.llvm_version_info, binding.get_process_triple()
    name = digest(_WRITERS, write.__module__, write.__name__, repr(arguments), *machine)
    with suppress(OSError):
        content = (cache_folder("code") / name).read_bytes()
        if content[:32] == hashlib.sha256(content[32:]).digest():
            return content[32:]
    write(module := Module(), *arguments)
    code = _object_code(module.text())
    try:
        with replacing(cache_folder("code") / name) as scratch:
            scratch.write_bytes(hashlib.sha256(code).digest() + code)
    except OSError:
        _report_unsaved()
    return code


@cache
def addresses(names: str, write: Callable[..., Any], *arguments: Any) -> tuple[int, ...]:
    """Where these functions start, of the module that ``write(module, *arguments)`` makes."""
    code = _kept_object_code(write, arguments)
    with _LOCK:
        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _machine())
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
        _ENGINES.append(engine)
        return tuple(map(engine.get_function_address, names.split()))


def address_of(array: Any) -> int:
    """The address of a writable, contiguous array. NumPy's ``ctypes`` takes ten times as long."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array))


@cache
def callable_at(address: int, count: int) -> Any:
    """A function of so many integers or addresses. Other Python threads run while it does."""
    return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * count)(address)
