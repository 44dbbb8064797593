"""Finding, naming and loading a spaCy pipeline: an installed package, or a folder."""

from __future__ import annotations

import functools
import importlib.metadata
import importlib.util
from pathlib import Path
from typing import Any

from dgl_treelstm.support.errors import SetupError
from dgl_treelstm.support.files import read_json
from dgl_treelstm.support.hashes import folder_digest
from dgl_treelstm.support.start_up import without_garbage_collection

_MODELS = {
    "en": ("en_core_web_lg", "en_core_web_md", "en_core_web_sm"),
    "zh": ("zh_core_web_sm", "zh_core_web_md", "zh_core_web_lg"),
}
_BARE = "dgl_treelstm.bare_tokenizer"
_UNUSED = ["ner", "lemmatizer"]
#: Reading its tables of strings and vectors takes two seconds, and it parses without the first.
_WITH_LARGE_TABLES = ("en_core_web_lg",)


def installed_model(language: str) -> str | None:
    """The preferred one of the installed pipelines for ``en`` or ``zh``, if there is one."""
    return next(
        (name for name in _MODELS.get(language, ()) if importlib.util.find_spec(name)), None
    )


def model_name(language: str) -> str:
    """The pipeline that ``--lang`` stands for, even if it is not installed."""
    if language not in _MODELS:
        return language
    return installed_model(language) or _MODELS[language][0]


def language_of(name: str) -> str:
    """The language in a pipeline's name: ``zh`` for ``zh`` and for ``zh_core_web_sm``."""
    return name.split("_")[0]


def trained_language(name: str) -> str:
    """As :func:`language_of`, but a pipeline in a folder is asked."""
    if name in _MODELS or not (meta := Path(name) / "meta.json").is_file():
        return language_of(name)
    return str(read_json(meta).get("lang", ""))


def missing_model(name: str) -> SetupError:
    """The error that tells how to get a pipeline that was not found."""
    if len(name) == 2 and name.isalpha() and not Path(name).exists():
        return SetupError(
            f"only {' and '.join(_MODELS)} stand for a spaCy pipeline. For {name}, install one and "
            f"give its whole name, such as {name}_core_news_sm; trees that are already parsed "
            "need none"
        )
    if not name.isidentifier() or Path(name).exists():
        return SetupError(f"{name} is not the folder of a spaCy pipeline: it has no config.cfg")
    return SetupError(
        f"the spaCy model {name} is not installed. Get it with 'python -m spacy download {name}' "
        f"or conda-forge's spacy-model-{name}; trees that are already parsed need no model"
    )


def model_signature(name: str) -> str:
    """A pipeline's name with its version, or with a hash if it is a folder.

    As in spaCy, a package wins over a folder of the same name.
    """
    try:
        return f"{name}-{importlib.metadata.version(name)}"
    except (importlib.metadata.PackageNotFoundError, ValueError):
        folder = Path(name)
    if not (folder / "config.cfg").is_file():
        raise missing_model(name)
    return f"{folder.resolve().name}@{folder_digest(folder, '**/*')[:16]}"


def anchored(name: str) -> str:
    """A name for the same pipeline that also works from another working folder."""
    return str(Path(name).resolve()) if "@" in model_signature(name) else name


def load_spacy(name: str) -> Any:
    """The loaded pipeline. It is loaded once, and again if its folder is written anew."""
    return _load(name, model_signature(name))


def _bare_tokenizer() -> Any:
    from spacy.tokenizer import Tokenizer

    return lambda nlp: Tokenizer(nlp.vocab)


def _map_vectors(nlp: Any) -> None:
    """Memory-map a pipeline's vectors, so that only the used rows are read, and are shared."""
    import numpy as np
    import srsly

    folder, vectors = nlp.path / "vocab", nlp.vocab.vectors
    vectors.data = np.asarray(np.load(folder / "vectors", mmap_mode="c"))
    vectors.key2row = srsly.read_msgpack(folder / "key2row")


@functools.cache
@without_garbage_collection()
def _load(name: str, signature: str) -> Any:
    """Load only the parts of a pipeline that parsing needs. ``signature`` keys the cache."""
    try:
        import spacy

        if name not in _WITH_LARGE_TABLES:
            return spacy.load(name, exclude=_UNUSED)
        # The saved tokeniser replaces the one that is made first, so that one needs no rules.
        spacy.registry.tokenizers.register(_BARE, func=_bare_tokenizer)
        nlp = spacy.load(
            name,
            exclude=[*_UNUSED, "senter", "strings", "vectors"],
            config={"nlp": {"tokenizer": {"@tokenizers": _BARE}}},
        )
        _map_vectors(nlp)
        return nlp
    except Exception as error:  # Loading runs the pipeline's own code, which may raise anything.
        cause = str(error).strip().partition("\n")[0]
        raise SetupError(f"cannot load {name} as a spaCy pipeline: {cause}") from error
