"""Circuits of AND gates: their binary AIGER files (Biere 2007), and their simulation."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.trees.validation import MAX_DAG_NODES

_HEADER = re.compile(rb"aig (\d{1,18}) (\d{1,18}) (\d{1,18}) (\d{1,18}) (\d{1,18})( 0)*\n")
#: So many patterns are simulated at once, as the bits of one integer for each node.
_PATTERNS_AT_ONCE = 4096


@dataclass(frozen=True)
class Circuit:
    """An and-inverter graph. Node 0 is the constant 0, then come the inputs, and then the gates.

    A literal is ``2 * node`` for a node's value, and ``2 * node + 1`` for its negation.
    """

    input_count: int
    #: The two literals of which each gate is the AND. Both are of earlier nodes.
    gates: list[tuple[int, int]]

    def __len__(self) -> int:
        return 1 + self.input_count + len(self.gates)

    @property
    def first_gate(self) -> int:
        """The node of the first gate."""
        return 1 + self.input_count

    def edges(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.bool_]]:
        """Each wire's source, the gate that it goes into, and whether it is inverted."""
        literals = np.array(self.gates, dtype=np.int64).reshape(-1)
        return literals // 2, np.arange(self.first_gate, len(self)).repeat(2), literals % 2 == 1

    def simulate(self, patterns: int = 2**16, seed: int = 0) -> NDArray[np.float64]:
        """For each node, the share of uniformly random input patterns under which it is 1."""
        generator, ones = random.Random(seed), np.zeros(len(self))
        for done in range(0, patterns, _PATTERNS_AT_ONCE):
            width = min(_PATTERNS_AT_ONCE, patterns - done)
            flips = (0, 2**width - 1)
            bits = [0, *(generator.getrandbits(width) for _ in range(self.input_count))]
            for a, b in self.gates:
                bits.append((bits[a // 2] ^ flips[a % 2]) & (bits[b // 2] ^ flips[b % 2]))
            ones += [node.bit_count() for node in bits]
        return ones / patterns

    def product_rule(self) -> NDArray[np.float64]:
        """Each node's probability of being 1, if the two inputs of every gate were independent."""
        of_literal = [0.0, 1.0, *[0.5, 0.5] * self.input_count]
        for a, b in self.gates:
            both = of_literal[a] * of_literal[b]
            of_literal += [both, 1 - both]
        return np.array(of_literal[::2])


def read_aiger(path: PathLike) -> Circuit:
    """The circuit of a binary AIGER file without latches. Its list of outputs is passed over."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(error.strerror or str(error), path) from None
    if not (header := _HEADER.match(content)):
        raise InputError("binary AIGER starts with 'aig' and five numbers", path, 1)
    variables, inputs, latches, outputs, gate_count = map(int, header.groups()[:5])
    if latches:
        raise InputError("the circuit has latches, which close cycles", path, 1)
    if variables != inputs + gate_count:
        raise InputError(f"{inputs} inputs and {gate_count} gates are not {variables}", path, 1)
    if variables >= MAX_DAG_NODES:
        raise InputError(f"the circuit is past the limit of {MAX_DAG_NODES:,} nodes", path, 1)
    parts = content[header.end() :].split(b"\n", outputs)
    differences = _numbers(parts[-1] if len(parts) > outputs else b"")
    gates: list[tuple[int, int]] = []
    # A gate is written as the steps down from its own literal to its first, and on to its second.
    for node in range(inputs + 1, variables + 1):
        if len(steps := list(islice(differences, 2))) < 2:
            raise InputError(f"the file ends after {len(gates)} of {gate_count} gates", path)
        if not steps[0] or sum(steps) > 2 * node:
            raise InputError(f"the gate at node {node} does not read earlier nodes", path)
        gates.append((2 * node - steps[0], 2 * node - sum(steps)))
    return Circuit(inputs, gates)


def _numbers(content: bytes) -> Iterator[int]:
    """Numbers of seven bits a byte, lowest first. A byte's top bit says that another follows."""
    number = shift = 0
    for byte in content:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80 or shift > 63:
            yield number
            number = shift = 0
