"""Parsing a list of texts, from Python."""

from __future__ import annotations

from collections.abc import Iterable

from dgl_treelstm.data.preparation import Preparation, Preparer
from dgl_treelstm.data.reading.examples import OF_PYTHON, Example
from dgl_treelstm.data.shapes import Shape
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.user_code import code_name, import_function
from dgl_treelstm.trees.tree import Side, Tree

from .named_parsers import find_parser
from .protocol import Parser, Sentence
from .settings import ParsingSettings
from .spacy_dependencies import SpacyParser, check_sentence


def parse(
    sentences: Iterable[Sentence],
    *,
    parser: str | Parser = "spacy",
    language: str = "en",
    tokenizer: str = "auto",
    binarize: bool = True,
    binarization: Side = "head",
    processes: int = 1,
) -> list[Tree]:
    """One tree for each sentence, formula or program, as the command ``parse`` gives it.

    For spaCy, a text may have 100,000 characters, and its tokeniser splits a stretch without spaces
    after every 1,000.

    Args:
        sentences: The texts. Each is a string, or a list of tokens, which spaCy keeps as they are.
        parser: ``spacy`` for the phrases of a sentence, ``python``, ``tree-sitter:NAME``,
            ``brackets``, ``prefix`` for arithmetic, or your own: a function from texts to trees,
            or its ``MODULE:CALLABLE``.
        language: For spaCy: ``en``, ``zh``, or the name or folder of a pipeline.
        tokenizer: For spaCy: ``spacy``, ``jieba``, ``whitespace`` for tokenised strings, or
            ``auto``, which is spaCy's except where a string's punctuation already stands apart.
        binarize: Give every node two children or none, as binary models need.
        binarization: The child from which a wide node grows: ``head``, ``left`` or ``right``.
        processes: How many processes spaCy runs in.

    Raises:
        InputError: A text cannot be parsed. The message has its number, counted from 1.
        SetupError: The spaCy pipeline or the grammar is not installed.

    >>> parse(["f(x)"], parser="brackets", binarize=False)
    [Tree('(form (name f) (group (mark -LRB-) (name x) (mark -RRB-)))')]
    """
    if isinstance(sentences, str):
        raise InputError("parse takes a list of sentences; put a single one in a list")
    name = parser if isinstance(parser, str) else code_name(parser)
    settings = ParsingSettings(
        parser=name, lang=language, tokenizer=tokenizer, binarization=binarization
    )
    own = find_parser(parser) if isinstance(parser, str) else import_function(parser, "parser")
    spacy = SpacyParser(language=language, tokenizer=tokenizer, processes=processes)
    if own is not None and spacy != SpacyParser():
        log.warning("language, tokenizer and processes apply only to spaCy, and are ignored")
    examples = []
    for number, text in enumerate(sentences, 1):
        try:
            check_sentence(text, for_spacy=own is None)
        except InputError as error:
            raise error.at(OF_PYTHON, number) from None
        examples.append(Example((text,), None, OF_PYTHON, number))
    shape = Shape("binary" if binarize else "any", data_kind="sentences" if own is None else "auto")
    preparer = Preparer([Preparation(settings, shape, own_parser=own, workers=processes)])
    return [item.inputs[0] for item in preparer(examples) if isinstance(item, Example)]
