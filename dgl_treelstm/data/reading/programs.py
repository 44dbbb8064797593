"""Files of source code, which are recognised by their endings."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from dgl_treelstm.data.parsing.tree_sitter_parser import PREFIX, load_grammar
from dgl_treelstm.support.errors import InputError, SetupError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.lines import display_name
from dgl_treelstm.support.logs import log, silence

from .folders import data_files, files_under
from .repositories import own_files
from .sample import suffix_of

#: The endings of each language, under the name of its grammar. C++'s grammar also reads C.
_ENDINGS = {
    "python": (".py", ".pyw", ".ipynb"),
    "c": (".c", ".h"),
    "cpp": (".cpp", ".cc", ".cxx", ".c", ".hpp", ".hh", ".hxx", ".h"),
    "c_sharp": (".cs",),
    "go": (".go",),
    "java": (".java",),
    "javascript": (".js", ".mjs", ".cjs", ".jsx"),
    "php": (".php",),
    "ruby": (".rb",),
    "rust": (".rs",),
    "typescript": (".ts",),
}
PROGRAM_ENDINGS = {ending for endings in _ENDINGS.values() for ending in endings}


def _ending(file: PathLike) -> str:
    return suffix_of(display_name(file))


def _in_language(files: Sequence[PathLike], language: str) -> list[PathLike]:
    return [file for file in files if _ending(file) in _ENDINGS.get(language, ())]


def _parser(language: str) -> str:
    return language if language == "python" else PREFIX + language


def parsers_by_endings(files: Sequence[PathLike]) -> list[str | None]:
    """The parser for each file, or None. Files of C get that of C++ if there is any C++."""
    endings = list(map(_ending, files))
    is_cpp = not {*_ENDINGS["cpp"]}.difference(_ENDINGS["c"]).isdisjoint(endings)
    languages = [name for name in _ENDINGS if name != ("c" if is_cpp else "cpp")]
    parsers = {ending: _parser(name) for name in languages for ending in _ENDINGS[name]}
    return list(map(parsers.get, endings))


def _are_strays(count: int, total: int) -> bool:
    """Whether so few files say nothing of what their folder holds: one, or up to a twentieth."""
    return 2 * count < total and count <= max(1, total / 20)


def parser_by_endings(path: PathLike) -> str | None:
    """The parser for the programs at a path, or None if it holds something else.

    Raises:
        InputError: The folder mixes languages, or half of its files or more are no programs.
        SetupError: The language's grammar is not installed.
    """
    with silence():
        files = files_under(path)
    programs = [file for file in files if _ending(file) in PROGRAM_ENDINGS]
    if _are_strays(len(programs), len(files)):
        return None
    language = max(_ENDINGS, key=lambda each: len(_in_language(programs, each)))
    parser = _parser(language)
    own = _in_language(programs, language)
    others = sorted({*programs} - {*own}, key=str)
    if not _are_strays(len(others), len(programs)):
        raise InputError(
            f"the folder mixes languages: {len(own)} of its {len(programs)} programs are "
            f"{language}, but {others[0]} is not. A model reads one language, so choose it, as "
            f"with --parser {parser}, which passes over the other files",
            path,
        )
    if 2 * len(own) <= len(files):
        raise InputError(
            f"only {len(own)} of the folder's {len(files)} files are {language} programs: "
            f"--parser {parser} reads only those, and --parser spacy reads all files as data",
            path,
        )
    try:
        if language != "python":
            load_grammar(language)
    except SetupError as error:
        raise SetupError(
            f"{path} holds {language} programs, and {error}; or name another parser with --parser"
        ) from None
    return parser


def own_programs(folder: PathLike, language: str) -> list[PathLike]:
    """A folder's programs in a language, each once, without those of others or that git ignores."""
    names, passed = own_files(folder)
    if not _in_language(names, language):
        return []
    if passed:
        log.info("%s: passed over %s", folder, passed)
    files = data_files([Path(folder, name) for name in names], folder)
    return _only_programs(files, folder, language, even_strays=True)


def files_in_language(path: PathLike, language: str, even_strays: bool = False) -> list[PathLike]:
    """The files to read at a path. If a folder has programs in the language, only those.

    A script or two beside other data do not count as such programs, unless ``even_strays``.
    """
    return _only_programs(files_under(path), path, language, even_strays)


def _only_programs(
    files: list[PathLike], path: PathLike, language: str, even_strays: bool
) -> list[PathLike]:
    own = _in_language(files, language)
    if not 0 < len(own) < len(files) or (_are_strays(len(own), len(files)) and not even_strays):
        return files
    others = sorted({_ending(file) or "no ending" for file in files} - {*_ENDINGS[language]})
    note = "%s: passed over %d files that are not %s: %s"
    log.info(note, path, len(files) - len(own), language, ", ".join(others)[:200])
    return own
