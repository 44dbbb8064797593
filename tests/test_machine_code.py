"""Compiled code runs whatever state its cache is in."""

import numpy as np
import pytest

from dgl_treelstm.compiler.cpu import machine_code
from dgl_treelstm.compiler.cpu.assembly import Function


def write_double(module):
    Function(module, "double", "ptr").parameters[0][0] *= 2


@pytest.fixture
def double(tmp_path, monkeypatch):
    """Doubles a number as a new process would, and counts how often it had to compile."""
    monkeypatch.setenv("DGL_TREELSTM_CACHE", str(tmp_path))
    compiled, compile_it = [], machine_code._object_code
    monkeypatch.setattr(machine_code, "_object_code", lambda s: compiled.append(s) or compile_it(s))

    def double(number):
        (address,) = machine_code.addresses.__wrapped__("double", write_double)
        numbers = np.array([number], np.int64)
        machine_code.callable_at(address, 1)(numbers.ctypes.data)
        return numbers[0], len(compiled)

    return double


@pytest.mark.parametrize(
    "damage", [lambda code: b"", lambda code: code[:-9], lambda code: code[:99] + code[99:][::-1]]
)
def test_a_damaged_file_is_rebuilt(double, tmp_path, damage):
    assert [double(1), double(2)] == [(2, 1), (4, 1)]
    (path,) = (tmp_path / "code").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [double(3), double(4)] == [(6, 2), (8, 2)]


def test_it_runs_with_nowhere_to_write(double, write, caplog):
    machine_code._report_unsaved.cache_clear()
    write("code", "")  # A file in the place of a folder stops root too.
    assert double(21) == (42, 1)
    assert "DGL_TREELSTM_CACHE" in caplog.text
