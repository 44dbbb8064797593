"""Finding a dataset's files, or fetching them from their official source."""

from __future__ import annotations

import lzma
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from filelock import FileLock

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike, cache_folder, replacing
from dgl_treelstm.support.lines import read_lines

#: What reading a damaged archive raises.
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
_RETRIES = 2
_LARGEST_FILE = 2_000_000_000


@dataclass(frozen=True)
class Distribution:
    """Where a dataset's files come from, and how to find them on this machine."""

    name: str
    #: For each address, the files to take from it and each one's number of non-empty lines.
    downloads: dict[str, dict[str, int | None]]
    #: The addresses are pages that tell how to get the files.
    by_hand: bool = False

    @classmethod
    def from_page(cls, name: str, page: str, *files: str) -> Distribution:
        """A dataset that the user must fetch, by following the instructions on a page."""
        return cls(name, {page: dict.fromkeys(files)}, by_hand=True)

    @property
    def files(self) -> dict[str, int | None]:
        """Each file's name, with its number of non-empty lines if that is known."""
        return {name: lines for files in self.downloads.values() for name, lines in files.items()}

    def folder(self, data_dir: PathLike | None) -> Path:
        """The folder with the files: ``data_dir/NAME``, ``data_dir`` itself, or else a download."""
        if data_dir is not None or self.by_hand:
            given = Path(data_dir or ".")
            return given / self.name if (given / self.name).is_dir() else given
        folder = cache_folder("datasets") / self.name
        with FileLock(f"{folder}.lock"):
            for url, files in self.downloads.items():
                if not all((folder / name).exists() for name in files):
                    self._fetch(url, files, folder)
        return folder

    def find(self, folder: Path, name: str) -> Path:
        """The first file that matches ``name``, gzipped or not."""
        for path in (*sorted(folder.glob(name)), *folder.glob(f"{name}.gz")):
            if path.is_file():
                return path
        raise InputError(f"{name} is missing. {self._advice(folder)}", folder)

    def splits(self, data_dir: PathLike | None, *splits: str) -> dict[str, Path]:
        """Each file's path, under the name of its split. The names are in the files' order."""
        folder = self.folder(data_dir)
        return {s: self.find(folder, name) for s, name in zip(splits, self.files, strict=True)}

    def _advice(self, folder: Path) -> str:
        sources = (f"{', '.join(files)} from {url}" for url, files in self.downloads.items())
        return (
            f"Put these files in {folder}, or in DIR/{self.name} and pass --data-dir DIR: "
            + "; ".join(sources)
        )

    def _fetch(self, url: str, files: dict[str, int | None], folder: Path) -> None:
        """Download one address, and put these of its files into the folder."""
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            download, missing = Path(scratch, "download"), dict(files)
            try:
                _download(url, download)
                for inner, member in members(download, PurePosixPath(url).name):
                    if (name := inner.name) in missing:
                        _unpack(member, folder / name, missing.pop(name))
            except (*DAMAGE, InputError) as error:
                raise InputError(f"cannot get {url} ({error}). {self._advice(folder)}") from None
        if missing:
            raise InputError(f"{url} does not hold {', '.join(missing)}. {self._advice(folder)}")


def _download(url: str, path: Path) -> None:
    """Download a file, with retries. No checksums are published, so `_unpack` counts lines."""
    import pooch

    downloader = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty(),
        chunk_size=2**20,
        timeout=30,
        headers={"User-Agent": "dgl_treelstm"},
    )
    pooch.Pooch(
        path.parent, "", {path.name: None}, urls={path.name: url}, retry_if_failed=_RETRIES
    ).fetch(path.name, downloader=downloader)


def members(path: Path, own_name: str) -> Iterator[tuple[PurePosixPath, IO[bytes]]]:
    """An archive's regular files. Its paths and links are never followed.

    Pooch's own unpacking follows both before Python 3.12.
    """
    if own_name.endswith(".zip"):
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                if not entry.is_dir():
                    yield PurePosixPath(entry.filename), archive.open(entry)
    elif ".tar" in own_name:
        with tarfile.open(path) as tar:
            for item in tar:
                if item.isfile() and (file := tar.extractfile(item)):
                    yield PurePosixPath(item.name), file
    else:
        with path.open("rb") as whole:
            yield PurePosixPath(own_name), whole


def _unpack(member: IO[bytes], path: Path, expected: int | None) -> None:
    """Copy an archive's member to ``path``, if it has the expected number of lines."""
    with replacing(path) as scratch:
        with scratch.open("wb") as file:
            while chunk := member.read(2**20):
                file.write(chunk)
                if file.tell() > _LARGEST_FILE:
                    raise InputError(f"{path.name} is far larger than expected")
        lines = sum(bool(line.strip()) for _, line in read_lines(scratch, "latin-1"))
        if expected not in (None, lines):
            raise InputError(f"{path.name} has {lines} lines, not {expected}")
