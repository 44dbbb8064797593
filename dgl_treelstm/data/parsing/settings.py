"""How text becomes a tree."""

from __future__ import annotations

from dgl_treelstm.support.settings import READING, USING, Settings, Values, setting

from .named_parsers import PARSER_NAMES
from .prefix import effective_arities
from .tree_sitter_parser import PREFIX

TOKENIZERS = ("auto", "spacy", "whitespace", "jieba")


class ParsingSettings(Settings):
    """The settings that choose the parser, and say how its trees are shaped."""

    group = READING

    parser: str = setting(
        "spacy",
        f"what makes trees from text: {PARSER_NAMES}; training chooses one for a folder of "
        "programs, and translate may choose brackets for sources without capitals or punctuation",
    )
    kind: str = setting(
        "auto",
        "what the inputs are: sentences, other trees, or DAGs; only in sentences does "
        "binarisation merge a node with its only child",
        choices=("auto", "sentences", "trees", "dags"),
    )
    arities: Values = setting(
        {},
        'the number of arguments of each operator in prefix notation, as in {"sqrt": 1}; + - * / '
        "^ take 2 by default",
    )
    lang: str = setting(
        "en", "the language of the text: en, zh, or the name or folder of a spaCy pipeline"
    )
    tokenizer: str = setting(
        "auto",
        "how text is split into words; auto uses spaCy, unless a line's punctuation is already "
        "separated",
        choices=TOKENIZERS,
        commands=USING,
    )
    binarization: str = setting(
        "head",
        "the child at which binarisation starts to group a node's children: the head of the "
        "phrase, the leftmost or the rightmost",
        choices=("head", "left", "right"),
    )
    add_tags: bool = setting(
        True, "let spaCy add tags to bracketed sentences that have none, if the model reads tags"
    )
    anonymize: bool = setting(False, "remove docstrings and variable names from programs")

    def __post_init__(self) -> None:
        super().__post_init__()
        effective_arities(self.arities)

    @property
    def operators(self) -> dict[str, int]:
        """The operators of prefix notation, with their arities."""
        return effective_arities(self.arities)

    @property
    def uses_spacy(self) -> bool:
        return self.parser == "spacy"

    @property
    def reads_programs(self) -> bool:
        """Whether the parser is one of ours for a programming language."""
        return self.parser == "python" or self.parser.startswith(PREFIX)

    def idle(self) -> dict[str, str]:
        names = () if self.uses_spacy else ("lang", "tokenizer")
        idle = dict.fromkeys(names, "a parser other than spaCy")
        return idle if self.reads_programs else idle | {"anonymize": "inputs that are no programs"}
