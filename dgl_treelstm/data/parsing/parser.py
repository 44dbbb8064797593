"""Parsing a list of texts, from Python."""

from __future__ import annotations

from collections.abc import Iterable

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.user_code import import_function
from dgl_treelstm.trees.phrases.projection import to_constituents
from dgl_treelstm.trees.phrases.transforms import strictly_binary
from dgl_treelstm.trees.tree import Side, Tree

from .named_parsers import find_parser
from .protocol import Parser, parse_each, placed_text
from .settings import ParsingSettings
from .spacy_dependencies import Sentence, SpacyParser, check_sentence
from .tree_sitter_parser import syntax_error, warn_of_syntax_errors

_NAME = "<sentences>"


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
    ParsingSettings(tokenizer=tokenizer, binarization=binarization)  # It checks the values.
    spacy = SpacyParser(language=language, tokenizer=tokenizer, processes=processes)
    own = find_parser(parser) if isinstance(parser, str) else import_function(parser, "parser")
    texts = list(sentences)
    for number, text in enumerate(texts, 1):
        try:
            check_sentence(text, for_spacy=own is None)
        except InputError as error:
            raise placed_text(error, _NAME, number) from None
    if own is not None and spacy != SpacyParser():
        log.warning("language, tokenizer and processes apply only to spaCy, and are ignored")
    trees = map(to_constituents, spacy.dependencies(texts)) if own is None else _parsed(own, texts)
    kind = "sentences" if parser == "spacy" else "auto"
    return [strictly_binary(tree, binarization, kind) if binarize else tree for tree in trees]


def _parsed(parser: Parser, texts: list[Sentence]) -> list[Tree]:
    """Each text's tree. Raises for the first that has none, and warns of recovered errors."""
    trees, recovered = [], []
    for number, (text, tree) in enumerate(zip(texts, parse_each(parser, texts), strict=True), 1):
        if isinstance(tree, InputError):
            raise placed_text(tree, _NAME, number) from tree.__cause__
        if error := syntax_error(parser, text):
            recovered.append(placed_text(error, _NAME, number))
        trees.append(tree)
    warn_of_syntax_errors(recovered)
    return trees
