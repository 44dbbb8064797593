"""English to Chinese: Tatoeba and the United Nations corpus."""

from __future__ import annotations

import random
from collections.abc import Iterator
from functools import partial
from itertools import islice

from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example, Item
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import Source, open_source
from dgl_treelstm.support.files import PathLike

from .downloads import Distribution

TATOEBA = Distribution(
    "tatoeba", {"https://www.manythings.org/anki/cmn-eng.zip": {"cmn.txt": None}}
)
UN = Distribution.from_page(
    "un",
    "https://www.un.org/dgacm/en/content/uncorpus/Download",
    *(f"UNv1.0.{part}.{language}" for part in ("devset", "testset") for language in ("en", "zh")),
)
_HELD_OUT = 1000


def _pairs(data: object) -> Iterator[Item]:
    return iter(open_source(data, Needs("translation"), ReadingSettings()).read())


def tatoeba(data_dir: PathLike | None = None) -> dict[str, Source]:
    """Tatoeba's pairs, shuffled: ``train``, and 1,000 each as ``dev`` and ``test``.

    All translations of one English sentence go to the same split. A file of fewer than 10,000
    pairs holds out a tenth for each. ``cmn.simplified.txt`` is preferred to ``cmn.txt``.

    Args:
        data_dir: The folder that has the files, or a subfolder ``tatoeba`` with them. Without it,
            they are downloaded.
    """
    folder = TATOEBA.folder(data_dir)
    simplified = sorted(folder.glob("cmn.simplified.txt*"))
    path = simplified[0] if simplified else TATOEBA.find(folder, "cmn.txt")

    def read(wanted: str) -> list[Example]:
        groups: dict[str, list[Example]] = {}
        for item in _pairs(path):
            if isinstance(item, Example):
                letters = "".join(filter(str.isalnum, item.inputs[0].casefold()))
                groups.setdefault(letters, []).append(item)
        shuffled, size = list(groups.values()), min(_HELD_OUT, sum(map(len, groups.values())) // 10)
        random.Random(0).shuffle(shuffled)
        splits: dict[str, list[Example]] = {"test": [], "dev": [], "train": []}
        for group in shuffled:
            with_room = (name for name in ("test", "dev") if len(splits[name]) + len(group) <= size)
            splits[next(with_room, "train")] += group
        return splits[wanted]

    return {
        split: Source(str(path), partial(read, split), (path,), f"tatoeba-{split}")
        for split in ("train", "dev", "test")
    }


def un(data_dir: PathLike | None = None) -> dict[str, Source]:
    """The UN Parallel Corpus 1.0 (United Nations; Ziemski et al. 2016). It is not downloaded.

    ``dev`` and ``test`` are its own sets. ``train`` is the first 340,000 pairs of ``UNv1.0.en-zh``,
    if that is there.

    Args:
        data_dir: The folder that has the files, or a subfolder ``un`` with them. By default
            the current folder is searched.
    """
    folder, parts = UN.folder(data_dir), {"train": "en-zh", "dev": "devset", "test": "testset"}
    if not all((folder / f"UNv1.0.en-zh.{language}").is_file() for language in ("en", "zh")):
        del parts["train"]

    def source(part: str) -> Source:
        paths = tuple(UN.find(folder, f"UNv1.0.{part}.{language}") for language in ("en", "zh"))
        return Source(str(paths[0]), lambda: islice(_pairs(paths), 340_000), paths, "un")

    return {split: source(part) for split, part in parts.items()}
