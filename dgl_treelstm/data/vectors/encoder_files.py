"""A model of the transformers library, from the hub or a folder: its parts and its version."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from dgl_treelstm.support.errors import SetupError
from dgl_treelstm.support.hashes import folder_digest

from .vectors import version_of

_INSTALL = "pip install 'transformers[torch]'"
#: The parts of a model that have no share in its hidden states.
_UNUSED = ("pooler", "decoder")


def _transformers() -> Any:
    try:
        import transformers
    except ImportError:
        raise SetupError(f"hf: vectors need the transformers package: {_INSTALL}") from None
    if not transformers.is_torch_available():
        raise SetupError(
            f"transformers {transformers.__version__} needs a later torch than "
            f"{torch.__version__}: {_INSTALL}"
        )
    return transformers


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence the notes and progress bars of transformers within a block, and only there."""
    logging = _transformers().logging
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()


class EncoderFiles:
    """Loads the configuration, tokeniser and weights of a model of the transformers library.

    Code that comes with a model is never run, and weights are read from safetensors only.
    """

    def __init__(self, name: str) -> None:
        self.name = name

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn whatever a model of any architecture may raise into one line that names it."""
        try:
            with _quietly():
                yield
        except (SetupError, MemoryError, torch.cuda.OutOfMemoryError):
            raise
        except Exception as error:
            cause, place = " ".join(str(error).split())[:300], Path(self.name)
            if (place.is_absolute() or self.name.startswith(".")) and not place.is_dir():
                cause = "there is no such folder"
            raise SetupError(f"cannot use {self.name} as an encoder of text: {cause}") from error

    @functools.cached_property
    def _commit(self) -> str | None:
        """The commit of a model of the hub, or None for a folder."""
        if Path(self.name).is_dir():
            return None
        with self.explained():
            return Path(_transformers().utils.cached_file(self.name, "config.json")).parent.name

    def _load(self, kind: str, **options: Any) -> Any:
        """Call ``from_pretrained`` of an Auto class, at the commit that ``signature`` records.

        Given no commit and no safetensors, transformers would ask a service to convert the weights,
        and load them from that service's pull request.
        """
        if self._commit is not None:
            options["revision"] = self._commit
        with self.explained():
            auto = getattr(_transformers(), kind)
            return auto.from_pretrained(self.name, trust_remote_code=False, **options)

    @functools.cached_property
    def config(self) -> Any:
        return self._load("AutoConfig")

    @functools.cached_property
    def width(self) -> int:
        with self.explained():
            return int(self.config.hidden_size)

    @functools.cached_property
    def signature(self) -> str:
        """The model's name, with its commit on the hub or a hash of its folder."""
        patterns = ("*.safetensors", "*.json", "*.txt", "*.model")
        with self.explained():
            version = self._commit or folder_digest(Path(self.name), *patterns)
        return f"hf:{self.name}@{version[:16]}"

    def matches(self, recorded: str | None) -> bool:
        """Whether this is the model that had the signature ``recorded``.

        Models of format 1 recorded the name alone, which tells nothing against a copy.
        """
        return "@" not in (recorded or "") or version_of(recorded) == version_of(self.signature)

    def tokenizer(self) -> Any:
        """The model's tokeniser, which must tell where in the text each piece stands."""
        tokenizer = self._load("AutoTokenizer", add_prefix_space=True)
        with self.explained():
            if not tokenizer.is_fast:
                raise ValueError("its tokeniser does not tell which word a piece is from")
            # Without its files, transformers makes a tokeniser that knows no word.
            if set(tokenizer.get_vocab()) <= {*tokenizer.all_special_tokens, "▁"}:
                raise ValueError("its tokeniser's files are missing")
        return tokenizer

    def architecture(self) -> Any:
        """The network, with random weights."""
        with self.explained():
            model = _transformers().AutoModel.from_config(self.config, trust_remote_code=False)
        return _encoder_of(model)

    def pretrained(self) -> Any:
        """The network, with its pretrained weights."""
        with torch.random.fork_rng(devices=[]):
            model, report = self._load("AutoModel", use_safetensors=True, output_loading_info=True)
        missing = [key for key in report["missing_keys"] if not key.startswith(_UNUSED)]
        if missing:
            raise SetupError(f"the encoder {self.name} lacks weights, such as {min(missing)}")
        return _encoder_of(model)


def _encoder_of(model: Any) -> Any:
    """The network in float32 and in evaluation mode. Of T5 or BART, only the half that reads."""
    has_halves = hasattr(model, "encoder") and hasattr(model, "decoder")
    return (model.encoder if has_halves else model).float().eval()
