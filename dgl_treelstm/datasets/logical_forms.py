"""Questions with their logical forms, as Dong and Lapata (2016) prepared them.

Words are stemmed, and entities are replaced by their type and a number. Neither is downloaded.
"""

from __future__ import annotations

from pathlib import Path

from dgl_treelstm.support.files import PathLike

from .downloads import Distribution

_PAGE = "https://github.com/donglixp/lang2logic"
GEO = Distribution.from_page("geo", _PAGE, "train.txt", "test.txt")
ATIS = Distribution.from_page("atis", _PAGE, "train.txt", "dev.txt", "test.txt")


def geo(data_dir: PathLike | None = None) -> dict[str, Path]:
    """GeoQuery (Zelle and Mooney 1996; Zettlemoyer and Collins 2005): ``train`` and ``test``.

    Args:
        data_dir: The folder that has the files, or a subfolder ``geo`` with them. By default
            the current folder is searched.
    """
    return GEO.splits(data_dir, "train", "test")


def atis(data_dir: PathLike | None = None) -> dict[str, Path]:
    """ATIS (Hemphill et al. 1990; Zettlemoyer and Collins 2007): ``train``, ``dev``, ``test``.

    Args:
        data_dir: The folder that has the files, or a subfolder ``atis`` with them. By default
            the current folder is searched.
    """
    return ATIS.splits(data_dir, "train", "dev", "test")
