"""Print the tables of the manual's page on speed, in Markdown. The machine should be quiet."""

from __future__ import annotations

import argparse
import multiprocessing
import random
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch

import dgl_treelstm as dt
from dgl_treelstm.data.parsing.tree_sitter_parser import TreeSitterParser

from . import scaling, speed
from .contestants import DATA, Ours, load_trees, make_encoder, training_step
from .own_cells import CELLS
from .speed import Row, Trees

CPU = torch.device("cpu")


def markdown(head: list[str], rows: Iterable[list[str]]) -> str:
    lines = [head, ["---", *["---:"] * (len(head) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _measured(families: Iterable[str], trees: Trees, options: Any, **more: Any) -> Iterator[Row]:
    arguments = argparse.Namespace(**vars(options) | more)
    for family in families:
        yield from speed.measure(family, trees, arguments, CPU, options.peak)


def peers(options: Any) -> str:
    trees = load_trees(options.data_dir)[0]
    families = "tag-hyper", "child-sum"
    return speed.table(list(_measured(families, trees, options, batch_sizes=[1, 32, 256])))


def _ratios(rows: Iterable[Row]) -> str:
    found = {(row["model"], row["mode"], row["implementation"]): row for row in rows}

    def both(family: str, name: str, key: str, style: str, unit: str = "") -> str:
        values = (found[family, mode, name][key] for mode in ("train", "infer"))
        return " / ".join(f"{value:{style}}{unit}" for value in values)

    names = ["planned", "auto, by hand", "auto"]
    return markdown(
        ["train / infer", "DGL tutorial, trees a second", *names, "MB, planned", "MB, auto"],
        (
            [family, both(family, "DGL tutorial", "trees_per_second", ",.0f")]
            + [both(family, name, "ratio", ".1f", "×") for name in names]
            + [both(family, name, "peak_megabytes", ".1f") for name in ("planned", "auto")]
            for family in dict.fromkeys(family for family, *_ in found)
        ),
    )


def cells(options: Any) -> str:
    return _ratios(_measured(CELLS, load_trees(options.data_dir)[0], options, batch_sizes=[32]))


def programs(options: Any) -> str:
    path = options.data_dir / "poj104" / "programs.tar.xz"
    if not path.exists():
        return f"{path} is absent."
    with tarfile.open(path) as archive:
        files = (archive.extractfile(member) for member in archive if member.isfile())
        texts = [file.read().decode(errors="replace") for file in files if file]
    trees = TreeSitterParser("tree-sitter:cpp")(random.Random(0).sample(texts, 32))
    up = dt.batch(trees)._schedule("up")
    rows = _measured(CELLS, trees, options, batch_sizes=[32], rounds=min(options.rounds, 3))
    about = f"{up.num_nodes:,} nodes, {up.depth} levels, up to {up.degrees.max()} children"
    return f"{about}\n\n{_ratios(rows)}"


def _first_step(family: str, trees: Trees, threads: int) -> float:
    torch.set_num_threads(threads)
    collator = dt.Collator.from_trees(trees)
    step = training_step(Ours(make_encoder(family, collator), collator, "auto"), CPU)
    return speed.seconds(partial(step, trees), CPU)


def first_use(options: Any) -> str:
    trees, rows = load_trees(options.data_dir)[0][:32], []

    def in_a_new_process(family: str) -> str:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return f"{pool.submit(_first_step, family, trees, options.threads).result():.2f} s"

    for family in ("tag-hyper", "attention"):
        with (
            tempfile.TemporaryDirectory() as empty,
            mock.patch.dict("os.environ", DGL_TREELSTM_CACHE=empty),
        ):
            rows.append([family, in_a_new_process(family), in_a_new_process(family)])
    return markdown(["a process's first training step", "empty cache", "cached"], rows)


def growth(options: Any) -> str:
    return markdown(["", "`planned`", "`fused`"], scaling.growth_rows(options.data_dir))


PARTS = {
    "peers": ("Against its peers", peers),
    "cells": ("Cells of your own", cells),
    "programs": ("Large trees", programs),
    "first-use": ("First use", first_use),
    "growth": ("Scale", growth),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--data-dir", type=Path, default=DATA)
    parser.add_argument("--trees", type=int, default=128, help="trees in each timing")
    parser.add_argument("--rounds", type=int, default=5, help="the median counts")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    options, start = parser.parse_args(), time.perf_counter()
    torch.set_num_threads(options.threads)
    options.peak = speed.product_peak(CPU)
    print(speed.about(load_trees(options.data_dir)[1], CPU, options.peak))
    for title, table in map(PARTS.__getitem__, options.only):
        print(f"\n## {title}\n\n{table(options)}", flush=True)
        print(f"{time.perf_counter() - start:.0f} s so far", file=sys.stderr)


if __name__ == "__main__":
    main()
