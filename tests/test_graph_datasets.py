"""The readers of the data sets of graphs, on tiny files."""

import numpy as np
import pytest

import dgl_treelstm as dt
from dgl_treelstm.datasets.aiger import Circuit, read_aiger

#: Inputs 1 and 2, and their XOR as node 5: not (1 and 2) and not (not 1 and not 2).
XOR = b"aig 5 2 0 1 3\n10\n\x02\x02\x03\x02\x01\x02i0 a\nc\nremark\n"


def test_aiger_gives_the_gates_and_simulation_their_probabilities(tmp_path):
    (path := tmp_path / "xor.aig").write_bytes(XOR)
    circuit = read_aiger(path)
    assert circuit == Circuit(2, [(4, 2), (5, 3), (9, 7)])
    sources, gates, inverted = circuit.edges()
    assert (sources.tolist(), gates.tolist()) == ([2, 1, 2, 1, 4, 3], [3, 3, 4, 4, 5, 5])
    assert inverted.tolist() == [False, False, True, True, True, True]
    np.testing.assert_allclose(circuit.simulate(50_000), [0, 0.5, 0.5, 0.25, 0.25, 0.5], atol=0.01)
    assert circuit.product_rule().tolist() == [0, 0.5, 0.5, 0.25, 0.25, 0.5625]


def test_aiger_numbers_take_several_bytes_and_may_look_like_line_ends(tmp_path):
    (path := tmp_path / "wide.aig").write_bytes(b"aig 101 100 0 1 1\n202\n\x0a\xbe\x01")
    assert read_aiger(path).gates == [(192, 2)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"aag 3 2 0 1 1\n", "starts with 'aig'"),
        (b"aig 2 1 1 0 0\n2\n", "latches"),
        (b"aig 9 2 0 1 3\n", "are not 9"),
        (XOR[:20], "ends after 1 of 3 gates"),
        (b"aig 3 2 0 1 1\n6\n\x02\x07", "does not read earlier nodes"),
        (b"aig 9999999999 9999999999 0 0 0\n", "nodes"),
    ],
)
def test_bad_aiger_is_refused(tmp_path, content, cause):
    (path := tmp_path / "bad.aig").write_bytes(content)
    with pytest.raises(dt.InputError, match=f"bad.aig.*{cause}"):
        read_aiger(path)
