"""From examples as they were read to the trees that a model takes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any, cast

from dgl_treelstm.support.errors import InputError, SetupError
from dgl_treelstm.support.logs import advise, log
from dgl_treelstm.trees.dag import Dag
from dgl_treelstm.trees.dependencies import is_dependency_tree
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.phrases.label_sets import are_known_relations, are_known_tags
from dgl_treelstm.trees.tree import Side, Tree

from .parsing.named_parsers import is_built_in
from .parsing.prefix import PrefixParser
from .parsing.protocol import Parser, parse_each, placed_text
from .parsing.settings import ParsingSettings
from .parsing.spacy_dependencies import Sentence, SpacyParser
from .parsing.tagging import needs_tags, transfer_tags
from .parsing.tree_sitter_parser import syntax_error, warn_of_syntax_errors
from .parsing.variables import anonymous
from .reading.examples import Example, Item
from .shapes import Shape

_CHUNK = 1000


@dataclass(frozen=True, slots=True)
class Prepared(Example):
    """An example whose inputs have become a model's trees. ``given`` has them as they were read."""

    given: tuple[Any, ...] = ()


def as_given(example: Example, side: int) -> Any:
    """The text or tree that the user gave. A corpus keeps only the prepared tree."""
    return (example.given if isinstance(example, Prepared) else example.inputs)[side]


def given_tree(example: Example) -> Any:
    """The first input's tree as the user gave it, or its parse if they gave text."""
    given = as_given(example, 0)
    return given if isinstance(given, Graph) else example.inputs[0]


@dataclass(frozen=True)
class Preparation:
    """How one input of every example becomes a model's tree: it is parsed or tagged, and shaped."""

    settings: ParsingSettings
    shape: Shape
    #: The model reads tags, so untagged bracketings get some.
    wants_tags: bool = False
    #: Only parsed text is shaped. The caller traces given trees into the shape.
    keeps_given: bool = False
    #: What ``settings.parser`` names, unless that is spaCy.
    own_parser: Parser | None = None
    workers: int = 0

    def __post_init__(self) -> None:
        side = cast(Side, self.settings.binarization)
        object.__setattr__(self, "shape", replace(self.shape, side=side))
        if self.settings.parser == "prefix":
            object.__setattr__(self, "own_parser", PrefixParser(self.settings.operators))

    @property
    def _spacy(self) -> SpacyParser:
        return SpacyParser(
            language=self.settings.lang,
            tokenizer=self.settings.tokenizer,
            processes=max(self.workers, 1),
        )

    @property
    def signature(self) -> str:
        """The parser's name and version."""
        if self.settings.uses_spacy:
            return self._spacy.signature
        return f"{self.settings.parser} {getattr(self.own_parser, 'version', '')}".strip()

    def describe(self) -> dict[str, Any] | None:
        """All that decides the trees, as a cache's key.

        It is None with a user's parser, whose code may change unseen.
        """
        if not is_built_in(self.settings.parser):
            return None
        described = {**asdict(self.settings), **asdict(self.shape)}
        with suppress(SetupError):
            described["parser"] = self.signature
        return described | {"wants_tags": self.wants_tags, "keeps_given": self.keeps_given}

    def input_of(self, example: Example, side: int) -> Any:
        """The text or tree to prepare. A subclass may take the cell as the file has it."""
        return example.inputs[side]

    def needs_parser(self, given: Graph | Sentence) -> bool:
        """Whether it is text, or a sentence's tree that lacks the tags that the model reads."""
        if not isinstance(given, Tree):
            return not isinstance(given, Dag)
        settings = self.settings
        may_be_sentence = self.shape.data_kind not in ("trees", "dags")
        adds_tags = settings.add_tags and settings.uses_spacy and may_be_sentence
        return self.wants_tags and adds_tags and needs_tags(given)

    def prepare(self, column: Sequence[Tree | Sentence]) -> list[Tree | InputError]:
        """Each input's tree, or the error with which the parser or the model refused it."""
        wanted = [self.needs_parser(given) for given in column]
        parses = iter(self._parse([g for g, want in zip(column, wanted, strict=True) if want]))
        results: list[Tree | InputError] = []
        for given, want in zip(column, wanted, strict=True):
            tree = next(parses) if want else cast(Tree, given)
            if isinstance(tree, InputError) or (self.keeps_given and isinstance(given, Tree)):
                results.append(tree)
            else:
                results.append(self._shaped(tree))
        return results

    def _shaped(self, tree: Graph) -> Any:
        """The input in the model's shape, or the error for a DAG that the model cannot take."""
        if isinstance(tree, Dag) and self.settings.kind not in ("auto", "dags"):
            return InputError(
                "this is a DAG, but the model reads trees. If the graph is a tree, "
                "dt.from_networkx or dt.from_dgl makes a Tree of it"
            )
        if self.settings.anonymize and self.settings.reads_programs and isinstance(tree, Tree):
            tree = anonymous(tree)
        try:
            return self.shape.apply(tree)
        except InputError as error:
            return error

    def _parse(self, inputs: list[Tree | Sentence]) -> Sequence[Tree | InputError]:
        if not inputs:
            return []
        sentences = [given.words if isinstance(given, Tree) else given for given in inputs]
        if self.settings.uses_spacy:
            return [
                transfer_tags(given, parse) if isinstance(given, Tree) else parse.to_constituents()
                for given, parse in zip(inputs, self._spacy.dependencies(sentences), strict=True)
            ]
        if self.own_parser is None:
            raise InputError(
                f"to read text, the model needs the code of {self.settings.parser}. If you trust "
                "it, name it again with --parser, or pass --allow-code"
            )
        return parse_each(self.own_parser, sentences)


def _check_projection(trees: list[Tree]) -> None:
    """Warn if dependency trees have labels that the phrase rules do not know.

    A few sentences do not show their scheme of labels.
    """
    tags = [tag for tree in trees for tag in tree.tags]
    relations = [name for tree in trees for name in tree.relations or () if name]
    if len(tags) >= 100 and not (are_known_tags(tags) and are_known_relations(relations)):
        advise(
            "these dependency trees have tags or relations that the phrase rules do not know, so "
            "their phrases will be poor; --cell child-sum reads them as they are"
        )


def _placed(error: InputError, example: Example) -> InputError:
    """A parser's error at its place in the file. The parser counts lines within its own text."""
    if error.line and example.is_whole_file:
        return InputError(error.cause, example.file, error.line, error.column)
    return placed_text(error, example.file, example.line)


class Preparer:
    """Streams prepared examples, and notes which parser had a part in them."""

    def __init__(self, sides: list[Preparation], skip_invalid: bool = False) -> None:
        self._sides, self._skip_invalid = sides, skip_invalid
        self._checked_labels = False
        #: The signature of the parser that made or tagged source trees, if one did.
        self.parser: str | None = None
        #: For each input, whether most of the first examples had text there, and not a tree.
        self.text_inputs: list[bool] = []

    def __call__(self, items: Iterable[Item]) -> Iterator[Item]:
        """The items in their order. A row that is skipped keeps its place, as its error."""
        source, failures, recovered = iter(items), [], list[InputError]()
        while chunk := list(islice(source, _CHUNK * max(self._sides[0].workers, 1))):
            examples = [item for item in chunk if isinstance(item, Example)]
            count = len(examples[0].inputs) if examples else 0
            self.text_inputs = self.text_inputs or [
                2 * sum(isinstance(each.inputs[n], Graph) for each in examples) < len(examples)
                for n in range(count)
            ]
            rows = zip(*(self._column(n, examples) for n in range(count)), strict=True)
            for item in chunk:
                if not isinstance(item, Example):
                    yield item
                    continue
                trees = next(rows)
                error = next((tree for tree in trees if isinstance(tree, InputError)), None)
                if error is None:
                    recovered += self._recovered(item)
                    place = (item.file, item.line, item.raw, item.relative_path, item.row_id)
                    yield Prepared(trees, item.label, *place, given=item.inputs)
                    continue
                failures.append(_placed(error, item).of_row(item.row_id))
                if not self._skip_invalid:
                    raise failures[0] from error.__cause__
                yield failures[-1]
        if failures:
            log.warning("rows that do not parse: %d; the first is %s", len(failures), failures[0])
        warn_of_syntax_errors(recovered)

    def _side(self, number: int) -> Preparation:
        """The preparation of this input. The last one serves all further inputs."""
        return self._sides[min(number, len(self._sides) - 1)]

    def _recovered(self, example: Example) -> Iterator[InputError]:
        """The syntax errors in an example that the parser has read past."""
        for number, given in enumerate(example.inputs):
            if error := syntax_error(self._side(number).own_parser, given):
                yield _placed(error, example)

    def _column(self, number: int, examples: list[Example]) -> list[Tree | InputError]:
        """Prepare the input of this number in all the examples."""
        side = self._side(number)
        column = [side.input_of(example, number) for example in examples]
        trees = side.prepare(column)
        if side.shape.kind != "any" and side.shape.data_kind != "dags" and not self._checked_labels:
            self._checked_labels = True
            _check_projection([t for t in column if isinstance(t, Tree) and is_dependency_tree(t)])
        if side is self._sides[0] and self.parser is None and any(map(side.needs_parser, column)):
            self.parser = side.signature
        return trees
