"""Running passes on the CPU. Each thread takes whole trees or graphs through all their levels."""

from __future__ import annotations

from array import array
from collections.abc import Sequence

import torch

from dgl_treelstm.compiler.deriving.kernels import Backward, Pass
from dgl_treelstm.compiler.deriving.stages import Multiply
from dgl_treelstm.compiler.expressions import Weight
from dgl_treelstm.compiler.job import Job
from dgl_treelstm.engines.schedule import Schedule

from .assembly import BYTE, Function, Module
from .machine_code import PROCESSOR, addresses
from .passes import BACKWARD, KERNELS, LANE_STEPS, PACK, PACKS, ROOM, STEPS, aligned, compiled
from .product import compiled_matmul, packed_size, routines
from .segments import Segment, segments_of
from .threads import add_lanes, lane_count, run_lanes
from .vectors import REGISTER_BITS

#: MKL, torch's library for matrix products, does not use AVX-512 on AMD's processors.
matmul = compiled_matmul if REGISTER_BITS == 512 and PROCESSOR.startswith("znver") else torch.mm
#: Lanes add to copies of their own, where they could meet at a row.
ADDS_TO_COPIES = True
#: A thread is worth waking for this many nodes.
_NODES_PER_LANE = 96
#: So many nodes go through a pass together, which keeps their values in the cache.
_BLOCK = 64
#: A lane's work arrays for the backward pass are kept if they have few bytes, and computed again if
#: they have many. Between the two, the faster way is taken: the system hands out fresh memory for
#: a number in about the time of so many multiplications.
_FEW_BYTES, _MANY_BYTES, _MULTIPLICATIONS_PER_NUMBER = 160 << 20, 512 << 20, 40
#: The work arrays of one segment stay in the last-level cache.
_SEGMENT_BYTES = 8 << 20


def lanes_for(schedule: Schedule) -> int:
    """How many threads are worth waking for a graph."""
    return lane_count(min(schedule.num_nodes // _NODES_PER_LANE, len(schedule.offsets) - 1))


def segments(job: Job, forward: Sequence[Pass], backward: Sequence[Backward]) -> list[Segment]:
    """The segments in which to take a backward pass, or none if it is better taken whole."""
    layout = job.layout
    numbers = sum(
        nodes * source.widths[0] + edges * source.widths[1]
        for (nodes, edges), source in zip(layout.counts, backward, strict=True)
    )
    if (each := numbers * job.dtype.itemsize // layout.lanes) < _FEW_BYTES:
        return []
    multiplications = sum(
        counts[stage.source.name.per_edge] * stage.source.name.width * stage.target.name.width
        for counts, source in zip(layout.counts, forward, strict=True)
        for stage in source.stages
        if isinstance(stage, Multiply)
    )
    if each < _MANY_BYTES and multiplications > _MULTIPLICATIONS_PER_NUMBER * numbers:
        return []
    rows = job.schedule.num_nodes + len(job.schedule.sources)
    size = 1 + rows * _SEGMENT_BYTES // (numbers * job.dtype.itemsize)
    return job.schedule.plan(segments_of, layout, size, lane_count(size // _NODES_PER_LANE))


def _driver(module: Module) -> None:
    """Write the function that takes one lane through its steps, a block of nodes at a time.

    Each lane packs the weights for itself, which leaves them in its own cache.
    """
    code = Function(module, "lane", "ptr i64", False)
    job, lane = code.parameters
    room = job.pointer(ROOM).step(lane * job[ROOM + 1], BYTE)
    with code.loop(0, job[PACKS + 1], 6) as entry:
        pack = job.pointer(PACKS).step(entry)
        target, sizes = room.step(pack[0], BYTE), [pack[n] for n in range(2, 6)]
        code.call(job.pointer(PACK), target, pack.pointer(1), *sizes)
    first, last = (job.pointer(LANE_STEPS)[lane + n] for n in (0, 1))
    with code.loop(first, last) as number:
        turn = (job[BACKWARD] > 0).choose(first + last - 1 - number, number)
        step = job.pointer(STEPS).step(turn * 3)
        kernel, stop = job.step(step[0] * 3 + KERNELS), step[2]
        with code.loop(step[1], stop, _BLOCK) as start:
            function, numbers, arrays = map(kernel.pointer, range(3))
            code.call(function, job, numbers, arrays, lane, start, (start + _BLOCK).at_most(stop))
    add_lanes(module, "lane")


def run(job: Job, passes: Sequence[Pass], backward: bool) -> None:
    """Run each kernel's pass over its nodes, by describing the job to compiled code in integers.

    Each lane has a room with the packed weights, and with the work arrays of one block.
    ``passes.py`` names the entries.
    """
    layout, dtype, size = job.layout, job.dtype, job.dtype.itemsize
    packs: list[int] = []
    weights: dict[Weight, int] = {}
    used = 0
    for source in passes:
        for weight in source.weights:
            if weight not in weights:
                matrix, way = job.weight(weight), 1 if weight.backward else -1
                shape, weights[weight] = tuple(matrix.shape)[::way], used
                packs += (used * size, matrix.data_ptr(), *matrix.stride()[::way], *shape)
                used += packed_size(dtype, *shape)
    blocks = [
        (min(nodes, _BLOCK), min(edges, _BLOCK * layout.widest)) for nodes, edges in layout.counts
    ]
    codes = [compiled(source, dtype) for source in passes]
    each = used + max(
        nodes * code.widths[0] + edges * code.widths[1]
        for (nodes, edges), code in zip(blocks, codes, strict=True)
    )
    rooms = torch.empty(layout.lanes * each, dtype=dtype, device="cpu")
    room, tables = rooms.data_ptr(), [array("q", packs)]
    numbers = [*routines(dtype)[:2], *layout.addresses, room, each * size]
    numbers += (*tables[0].buffer_info(), backward)
    for number, source in enumerate(passes):
        entries: list[int] = []
        work, free = job.work[number], room + used * size
        for name in source.arrays:
            if name.kind != "work":
                tensor, rows = job.arrays[name], job.rows.get(name)
                *copies, stride, _ = tensor.stride()
                lookup = layout.identity if rows is None else rows.data_ptr()
                entries += (tensor.data_ptr(), lookup, stride, sum(copies), 0)
            elif name in work:
                _, width, per_edge = name.name
                before = layout.starts[number][per_edge] * width * size
                entries += (work[name].data_ptr() - before, 0, width, 0, 0)
            else:
                stride = aligned(name.name.width)
                entries += (free, 0, stride, each, 1)
                free += stride * blocks[number][name.name.per_edge] * size
        entries += [weights[weight] * size for weight in source.weights]
        tables.append(array("q", entries))
        code = codes[number]
        numbers += (code.address, code.numbers.buffer_info()[0], tables[-1].buffer_info()[0])
    run_lanes(addresses("lanes", _driver)[0], layout.lanes, numbers)
