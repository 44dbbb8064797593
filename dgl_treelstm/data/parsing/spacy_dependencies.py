"""Dependency trees of sentences, from spaCy."""

from __future__ import annotations

import importlib.metadata
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

from dgl_treelstm.support.database import remembered
from dgl_treelstm.support.errors import InputError, SetupError
from dgl_treelstm.support.files import cache_folder, digest
from dgl_treelstm.support.hashes import DATA_CODE
from dgl_treelstm.support.packing import pack, unpack
from dgl_treelstm.trees.escapes import ordinary_spelling, unescape_word
from dgl_treelstm.trees.spans import Span, token_spans
from dgl_treelstm.trees.tree import Tree, columns_of, trusted_tree

from .protocol import Sentence, as_text
from .scripts import warn_of_script
from .spacy_labels import labelled_tree
from .spacy_models import anchored, load_spacy, model_name, model_signature, trained_language

MAX_CHARACTERS = 100_000
#: spaCy's rules take time with the square of a stretch without spaces, so a longer one is cut.
_LONGEST_STRETCH = 1000
_CHUNK = 500


def check_sentence(sentence: Sentence, for_spacy: bool = True) -> None:
    """Raise an InputError unless this is a text or a list of words that can be parsed."""
    if not isinstance(sentence, str) and not (
        isinstance(sentence, Sequence) and all(isinstance(word, str) and word for word in sentence)
    ):
        raise InputError(f"expected text or a list of words, not {str(sentence)[:40]}")
    text = as_text(sentence)
    if not text.strip():
        raise InputError("the text is empty")
    if not for_spacy:
        return
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"the text passes the limit of {MAX_CHARACTERS:,} characters for one sentence"
        )
    if not text.isascii() and (half := re.search("[\ud800-\udfff]", text)):
        raise InputError(f"the text holds U+{ord(half[0]):X}, which is only half of a character")


@dataclass(frozen=True, kw_only=True)
class SpacyParser:
    """Dependency parses from spaCy. Training caches them by text, options and model version.

    Args:
        language: ``en``, ``zh``, or the name or folder of a spaCy pipeline with a parser.
        tokenizer: As for ``parse``.
        processes: How many processes share the sentences.
    """

    language: str = "en"
    tokenizer: str = "auto"
    processes: int = 1

    def __post_init__(self) -> None:
        if self.processes < 1:
            raise InputError(f"processes is at least 1, not {self.processes}")

    @property
    def model(self) -> str:
        """The name or folder of the pipeline that ``language`` stands for."""
        return model_name(self.language)

    @property
    def signature(self) -> str:
        """The pipeline's name and version, which a model records."""
        return model_signature(self.model)

    def dependencies(self, sentences: Iterable[Sentence]) -> Iterator[Tree]:
        """Each sentence's dependency tree, parsed lazily and in order."""
        source, cache = iter(sentences), None
        while chunk := list(islice(source, _CHUNK * self.processes)):
            for sentence in chunk:
                check_sentence(sentence)
            if cache is None:
                warn_of_script(chunk, trained_language(self.language))
                options = self.signature, importlib.metadata.version("spacy"), self.tokenizer
                cache = cache_folder("parses") / f"{digest(options, DATA_CODE)}.db"
            for parsed in remembered(cache, chunk, self._parse_in_parts):
                yield trusted_tree(*unpack(parsed))

    def _parse_in_parts(self, sentences: list[Sentence]) -> list[bytes]:
        """As ``_parse``, with many sentences shared among the processes."""
        if len(sentences) <= _CHUNK:
            return self._parse(sentences)
        # joblib keeps its workers between calls, and they do not run the caller's script again.
        from joblib import Parallel, delayed

        parse_part = delayed(replace(self, language=anchored(self.model))._parse)
        jobs = (parse_part(sentences[at : at + _CHUNK]) for at in range(0, len(sentences), _CHUNK))
        try:
            return list(chain.from_iterable(Parallel(self.processes)(jobs)))
        except BrokenExecutor:
            raise SetupError(
                "a parsing process was killed, perhaps for lack of memory: use fewer of them"
            ) from None

    def _tokens(self, nlp: Any, sentence: Sentence) -> tuple[list[str], list[Span]]:
        """A sentence's words and their spans.

        Words given as a list stand in the text that has a space between them.
        """
        if not isinstance(sentence, str):
            return list(sentence), token_spans(" ".join(sentence), sentence)
        if self.tokenizer == "whitespace" or (
            self.tokenizer == "auto" and _looks_tokenised(sentence)
        ):
            typed = [token for token in re.split("[ \t\n]", sentence) if token.strip()]
            return list(map(unescape_word, typed)), token_spans(sentence, typed)
        text = " ".join(re.findall(rf"\S{{1,{_LONGEST_STRETCH}}}", sentence))
        tokens = (
            _jieba().lcut(text)
            if self.tokenizer == "jieba"
            else [token.text for token in nlp.make_doc(text)]
        )
        words = [token for token in tokens if token.strip()]
        return words, token_spans(sentence, words)

    def _parse(self, sentences: list[Sentence]) -> list[bytes]:
        """Each sentence's tree as the cache holds it, with its columns packed."""
        nlp = load_spacy(self.model)
        from spacy.tokens import Doc

        tokens = [self._tokens(nlp, sentence) for sentence in sentences]
        # Marking every token but the first as inside a sentence makes the parser find one root.
        docs = (
            Doc(
                nlp.vocab,
                words=[ordinary_spelling(w) for w in words],
                sent_starts=[True] + [False] * (len(words) - 1),
            )
            for words, _ in tokens
        )
        results, labels = [], nlp.pipe_labels
        for (words, spans), doc in zip(tokens, nlp.pipe(docs, batch_size=128), strict=True):
            if len(doc) != len(words):
                raise SetupError(
                    f"the spaCy pipeline {self.model} merges or splits tokens: "
                    "save it without the component that does"
                )
            tree = labelled_tree(doc, labels, self.model)
            places = sorted(range(len(words)), key=tree.word_nodes.__getitem__)
            tree = tree.replace(
                node_words=[words[at] for at in places], spans=[spans[at] for at in places]
            )
            results.append(pack([*columns_of(tree).values()]))
        return results


def _looks_tokenised(text: str) -> bool:
    """Whether the final punctuation stands apart, and no other touches a word."""
    return bool(re.search(r" [.?!]+( ['\")]+)*\s*$", text)) and not re.search(
        r"\w[,;:?!](\s|$)", text
    )


def _jieba() -> Any:
    try:
        import jieba
    except ImportError:
        raise SetupError("Jieba is not installed: pip install jieba") from None
    jieba.setLogLevel("ERROR")
    return jieba
