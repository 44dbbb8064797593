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

    parser: str = setting("spacy", f"what makes trees from text: {PARSER_NAMES}")
    kind: str = setting(
        "auto",
        "whether the inputs are sentences, which lose their chains of only children; other "
        "trees, which lose nothing; or DAGs",
        choices=("auto", "sentences", "trees", "dags"),
    )
    arities: Values = setting(
        {},
        "how many arguments the operators of prefix notation take; + - * / ^ take 2 unless given",
    )
    lang: str = setting("en", "en, zh or the name of a spaCy pipeline")
    tokenizer: str = setting(
        "auto", "how text is split into words", choices=TOKENIZERS, commands=USING
    )
    binarization: str = setting(
        "head", "the child that wide nodes grow from", choices=("head", "left", "right")
    )
    add_tags: bool = setting(True, "tag untagged bracketings with spaCy, if the model reads tags")
    anonymize: bool = setting(
        False, "read programs without their docstrings and the names of their variables"
    )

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
