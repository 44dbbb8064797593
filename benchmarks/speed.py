"""Trees a second for our engines and their peers, interleaved in one run with equal threads."""

from __future__ import annotations

import argparse
import json
import platform
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

import dgl_treelstm as dt
from dgl_treelstm.compiler.cpu.product import compiled_matmul
from dgl_treelstm.engines.dgl_backend import load_dgl
from dgl_treelstm.training.devices import choose_device

from .contestants import (
    DATA,
    Ours,
    contestants,
    load_trees,
    make_encoder,
    operations,
    training_step,
)
from .own_cells import CELLS

Row = dict[str, Any]
Trees = list[dt.Tree]


def _wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    elif device.type == "mps":
        torch.mps.synchronize()


def seconds(work: Callable[[], Any], device: torch.device) -> float:
    """From an idle device until it is idle again.

    With one thread on the CPU it is the processor's time, which other programs disturb less.
    """
    alone = device.type == "cpu" and torch.get_num_threads() == 1
    clock = time.process_time if alone else time.perf_counter
    _wait_for(device)
    start = clock()
    work()
    _wait_for(device)
    return clock() - start


def product_peak(device: torch.device) -> float:
    """The best rate of torch's matrix product or ours on large matrices, in operations a second."""
    a, b = torch.randn(2048, 320, device=device), torch.randn(320, 1024, device=device)
    best = min(
        seconds(partial(product, a, b), device)
        for product in (torch.mm, compiled_matmul)[: 1 + a.is_cpu]
        for _ in range(20)
    )
    return 2 * 2048 * 320 * 1024 / best


def peak_bytes(work: Callable[[], Any], device: torch.device) -> int:
    """The most tensor memory that is alive at once, beyond what was alive before."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    changes = sorted(
        (event.start_ns() if hasattr(event, "start_ns") else event.start_us(), event.nbytes())
        for event in profile.kineto_results.events()
        if event.name() == "[memory]"
    )
    return int(torch.tensor([0] + [change for _, change in changes]).cumsum(0).max())


def workload(
    contestant: Any, mode: str, batches: list[Trees], model: Any, device: torch.device
) -> Callable[[int], Any]:
    """A function that runs the first so many batches."""
    if mode == "infer" and model is not None and isinstance(contestant, Ours):

        def embed(count: int) -> None:
            model.network.encoder.engine = contestant.encoder.engine
            model.embed(
                [tree for batch in batches[:count] for tree in batch], batch_size=len(batches[0])
            )

        return embed
    contestant.train(mode == "train")
    prepared = [contestant.prepare(batch) for batch in batches]
    step = training_step(contestant, device) if mode == "train" else torch.no_grad()(contestant)

    def run(count: int) -> None:
        for batch in prepared[:count]:
            step(batch)

    return run


def measure(
    family: str, trees: Trees, arguments: argparse.Namespace, device: torch.device, peak: float
) -> list[Row]:
    collator, model, rows = dt.Collator.from_trees(trees, binarize=family not in CELLS), None, []
    if family == "tag-hyper":  # Inference is timed through the public model.embed.
        labelled = [(tree, number % 2) for number, tree in enumerate(trees)]
        # The peers' model, which is the paper's. The defaults would do more work.
        same: dict[str, Any] = {"vectors": "none", "bidirectional": False, "readout": "root"}
        model = dt.fit(
            "classify", labelled, labelled[:2], epochs=1, batch_size=256, device=str(device), **same
        )
    for size in arguments.batch_sizes:
        count = min(max(1, arguments.trees // size), 8, len(trees) // size)
        batches = [trees[number * size : (number + 1) * size] for number in range(count)]
        for mode in ("train", "infer"):
            works = {}
            for name, contestant in contestants(
                family, make_encoder(family, collator).to(device), collator
            ).items():
                # The recursive version gains nothing from batching, and is too slow for them all.
                used = max(1, min(count, 32 // size)) if name == "recursive PyTorch" else count
                try:
                    work = workload(contestant, mode, batches[:used], model, device)
                    work(used)
                except dt.SetupError as error:
                    print(f"{name} is left out: {error}", file=sys.stderr)
                else:
                    works[name] = work, used
            times: dict[str, list[float]] = {name: [] for name in works}
            for _ in range(arguments.rounds if size < 256 else min(arguments.rounds, 3)):
                for name, (work, used) in works.items():
                    times[name].append(seconds(partial(work, used), device))
            rates = {
                name: works[name][1] * size / statistics.median(taken)
                for name, taken in times.items()
            }
            flops = operations(family, trees[: count * size]) * (3 if mode == "train" else 1)
            for name, rate in rates.items():
                traced = name != "recursive PyTorch" or size <= 32  # A trace of more takes minutes.
                rows.append(
                    {
                        "model": family,
                        "mode": mode,
                        "batch": size,
                        "implementation": name,
                        "trees_per_second": rate,
                    }
                    | {
                        "ratio": rate / rates["DGL tutorial"] if "DGL tutorial" in rates else None,
                        "share_of_peak": None if family in CELLS else rate * flops / peak,
                    }
                    | {
                        "peak_megabytes": peak_bytes(partial(works[name][0], 1), device) / 1e6
                        if traced
                        else None
                    }
                )
            print(f"measured {family}, {mode}, batch {size}", file=sys.stderr)
    return rows


def table(rows: list[Row]) -> str:
    def cell(value: float | None, style: str, unit: str = "") -> str:
        return "" if value is None else f"{value:{style}}{unit}"

    lines = [
        "| model | batch | implementation | train | ratio | of peak | MB | infer | ratio | "
        "of peak | MB |",
        "|---|---:|---" + "|---:" * 8 + "|",
    ]
    cells: dict[tuple[str, ...], list[str]] = {}
    for row in rows:
        cells.setdefault((row["model"], str(row["batch"]), row["implementation"]), []).extend(
            [
                cell(row["trees_per_second"], ",.0f"),
                cell(row["ratio"], ".1f", "×"),
                cell(row["share_of_peak"], ".0%"),
                cell(row["peak_megabytes"], ".1f"),
            ]
        )
    return "\n".join(
        lines + [f"| {' | '.join([*key, *values])} |" for key, values in cells.items()]
    )


def plot(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    size = min({row["batch"] for row in rows}, key=lambda batch: abs(batch - 32))
    families = list(dict.fromkeys(row["model"] for row in rows))
    figure = Figure(figsize=(10, 2.3 * len(families)), layout="constrained")
    grid = figure.subplots(len(families), 2, squeeze=False, sharey="row").flat
    for axes, key in zip(
        grid,
        ((family, mode, size) for family in families for mode in ("train", "infer")),
        strict=True,
    ):
        shown = [row for row in rows if (row["model"], row["mode"], row["batch"]) == key][::-1]
        names = [row["implementation"] for row in shown]
        colours = [
            "#1f6fb2" if name.startswith(("prop_", "planned", "auto")) else "#9aa4af"
            for name in names
        ]
        axes.bar_label(
            axes.barh(names, [row["trees_per_second"] for row in shown], color=colours),
            fmt="{:,.0f}",
            padding=3,
        )
        axes.set_title("{}, {}, batch {}: trees a second".format(*key), fontsize=10)
        axes.margins(x=0.15)
    figure.savefig(path)


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    names = (
        [
            line.split(":")[1].strip()
            for line in info.read_text().splitlines()
            if "model name" in line
        ]
        if info.exists()
        else []
    )
    return names[0] if names else platform.processor()


def about(trees: str, device: torch.device, peak: float) -> Row:
    return {
        "trees": trees,
        "hardware": hardware(device),
        "threads": torch.get_num_threads(),
        "peak_gflops": round(peak / 1e9),
        "torch": torch.__version__,
        "dgl": load_dgl().__version__,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data-dir",
        type=Path,
        default=DATA,
        help="holds sst_tagged/; without it, trees are generated",
    )
    parser.add_argument(
        "--models",
        nargs="+",
        choices=("tag-hyper", "child-sum", *CELLS),
        default=["tag-hyper", "child-sum"],
    )
    parser.add_argument("--batch-sizes", nargs="+", type=int, default=[1, 32, 256])
    parser.add_argument("--trees", type=int, default=512, help="trees in each timing")
    parser.add_argument(
        "--rounds",
        type=int,
        default=5,
        help="timings of each implementation; the median counts. At most 3 from batch 256 on",
    )
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--device", default="auto")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--plot", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    device = choose_device(arguments.device)
    (trees, source), peak = load_trees(arguments.data_dir), product_peak(device)
    facts = about(source, device, peak)
    rows = [
        row
        for family in arguments.models
        for row in measure(family, trees, arguments, device, peak)
    ]
    print(json.dumps(facts | {"results": rows}) if arguments.json else f"{facts}\n\n{table(rows)}")
    if arguments.plot:
        plot(rows, arguments.plot)


if __name__ == "__main__":
    main()
