"""How each kind of target is prepared, and how the tree that a decoder grows is written out."""

from __future__ import annotations

from collections.abc import Collection

from dgl_treelstm.data.parsing import forms, spacing
from dgl_treelstm.data.parsing.prefix import Arities, prefix_text
from dgl_treelstm.data.parsing.settings import ParsingSettings
from dgl_treelstm.data.parsing.spacy_models import language_of, trained_language
from dgl_treelstm.data.preparation import Preparation
from dgl_treelstm.data.shapes import Shape
from dgl_treelstm.data.verbatim import Spaced, Verbatim
from dgl_treelstm.tasks.settings import TranslateSettings
from dgl_treelstm.trees import nesting
from dgl_treelstm.trees.tree import Tree


class Sentences:
    """Targets that are sentences: the words are the answer, and the phrases only a way to them."""

    def __init__(self, settings: TranslateSettings, version: int) -> None:
        self.arities: Arities = {}
        self._settings, self._keeps_spacing = settings, version > 1
        language = language_of(settings.target_lang)
        self._spaced_as = language if self._keeps_spacing or language == "zh" else ""

    @property
    def language(self) -> str:
        """The language whose tokeniser BLEU uses."""
        return trained_language(self._settings.target_lang)

    def preparation(self, source: Preparation) -> Preparation:
        """How a target is parsed, given how the sources are."""
        own = {"lang": self._settings.target_lang, "tokenizer": self._settings.target_tokenizer}
        parsing = ParsingSettings.pick(own | {"binarization": source.settings.binarization})
        kind = Spaced if self._keeps_spacing else Preparation
        return kind(parsing, Shape("binary"), workers=source.workers)

    def tree(self, grown: Tree) -> Tree:
        """A tree that the decoder grew, as the user gets it."""
        return spacing.without_spacing(grown)

    def text(self, grown: Tree) -> str:
        """A tree that the decoder grew, as text."""
        return spacing.spaced_text(grown, self._spaced_as)

    def for_bleu(self, text: str) -> str:
        """A text as BLEU should read it."""
        return text

    def key(self, grown: Tree, unordered: Collection[str]) -> str:
        """A string that is equal for answers that match."""
        return "".join(self.tree(grown).words)

    def can_copy(self, word: str) -> bool:
        """Whether a word of the source could stand in a target."""
        return spacing.JOINER not in word


class Trees:
    """Targets that are whole trees, with their tags. The methods are those of
    :class:`Sentences`.
    """

    kind, language = "trees", None

    def __init__(self, version: int, arities: Arities | None = None) -> None:
        self._version = version
        #: How many arguments each operator takes, where the notation fixes that.
        self.arities: Arities = arities or {}

    def preparation(self, source: Preparation) -> Preparation:
        return Verbatim(source.settings, Shape(), kind=self.kind, version=self._version)

    def tree(self, grown: Tree) -> Tree:
        return nesting.unnest_tree(grown)

    def text(self, grown: Tree) -> str:
        return self.tree(grown).to_brackets()

    def for_bleu(self, text: str) -> str:
        """Brackets count as tokens."""
        return " ".join(forms.split_form(text))

    def key(self, grown: Tree, unordered: Collection[str]) -> str:
        return nesting.tree_key(self.tree(grown), unordered)

    def can_copy(self, word: str) -> bool:
        return True


class Forms(Trees):
    """Targets that are text with brackets, such as logical forms and programs."""

    kind = "forms"

    def tree(self, grown: Tree) -> Tree:
        return forms.form_tree(grown)

    def text(self, grown: Tree) -> str:
        return forms.form_text(grown)

    def key(self, grown: Tree, unordered: Collection[str]) -> str:
        return forms.form_key(grown, unordered)

    def can_copy(self, word: str) -> bool:
        """A copied bracket would not balance."""
        return forms.is_name(word)


class Prefix(Trees):
    """Targets in prefix notation, where each operator's arity takes the place of brackets."""

    kind = "prefix"

    def text(self, grown: Tree) -> str:
        return prefix_text(grown)

    def for_bleu(self, text: str) -> str:
        return text

    def can_copy(self, word: str) -> bool:
        """Only as an operand, which is one token."""
        return word not in self.arities and word.split() == [word]


def notation(settings: TranslateSettings, arities: Arities) -> Sentences | Trees:
    """The notation that ``settings.targets`` names."""
    kind, version = settings.targets, settings.target_version
    if kind == "sentences":
        return Sentences(settings, version)
    if kind == "prefix":
        return Prefix(version, arities)
    return Forms(version) if kind == "forms" else Trees(version)
