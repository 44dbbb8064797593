"""Translating into a sentence of another language, a logical form, a program or any tree."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain
from statistics import fmean
from typing import ClassVar

from dgl_treelstm.data.parsing.forms import has_calls
from dgl_treelstm.data.vectors.words import WordInput
from dgl_treelstm.data.vocabulary import Vocabulary
from dgl_treelstm.models.catalog import (
    OWN_SOURCE,
    SEQUENCE_TRANSDUCERS,
    TREE_TRANSDUCERS,
    ModelFamily,
)
from dgl_treelstm.models.decoders.node_labels import NodeLabels
from dgl_treelstm.models.grammar.gathering import gather
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.protocol import Call, Metrics, Row, Setup
from dgl_treelstm.tasks.settings import TranslateSettings
from dgl_treelstm.trees.nesting import child_count, nesting_depth
from dgl_treelstm.trees.tree import Tree

from .constraints import Constraints
from .generating import EncodedTrees, GeneratingTask, survey_targets
from .name_dropout import name_shares
from .notations import Sentences, Trees, notation
from .operands import is_operand, operand_kinds
from .pair_defaults import TUNED, defaults_for_pairs
from .targets import Target, Targets, TranslationReader
from .translation_scores import bleu_for, translation_scores

#: These win over what follows from the data, so the paper's model stays as it is printed.
_BY_MODEL: dict[str, Values] = {
    "tree2tree-plus": {"attention": True, "source_context": True},
    "tree2tree": {"source_tree": True, "copy": False, "mark_repeats": False},
}


def _is_copied(fits: Callable[[str], bool], kinds: Collection[str], word: str) -> bool:
    """Whether a word fits the notation, and looks like training's operands."""
    return fits(word) and is_operand(word, kinds)


def _copyable(setup: Setup, operands: list[str] | None) -> Callable[[str], bool] | None:
    """The test of whether a source word may be copied, or None if the decoder does not copy."""
    if not setup.settings.copy:
        return None
    fits = _notation(setup).can_copy
    return fits if operands is None else partial(_is_copied, fits, operands)


def _notation(setup: Setup) -> Sentences | Trees:
    return notation(setup.settings, setup.reader.parsing.operators)


def _survey_nested(source: Sequence[Tree], target: Sequence[Target], setup: Setup) -> Values:
    """The labels, the operands and the grammar of targets that are forms, prefix or trees."""
    earlier, settings = dict(setup.earlier), setup.settings
    if all(map(child_count, earlier.get("target_tags", ()))):
        earlier["target_tags"] = []  # They are a reconstruction's, whose trees were not nested.
    found = survey_targets((each.tree for each in target), earlier)
    shapes = {(child_count(tag), False) for tag in found["target_tags"]}
    found["shapes"] = sorted(shapes | {(1, True)} if found["target_words"] else shapes)
    if settings.copy and settings.target_version > 2:
        shared = ({*a.words} & {*b.tree.words} for a, b in zip(source, target, strict=True))
        kinds = operand_kinds(filter(_notation(setup).can_copy, chain.from_iterable(shared)))
        found["operands"] = sorted(kinds.union(earlier.get("operands") or ()))
    can_copy, grammar = _copyable(setup, found.get("operands")), earlier.get("grammar")
    labels = grammar["labels"] if grammar else "tags"
    if settings.targets == "forms" and not grammar:
        trees = [each.tree for each in target[:1000]]
        bracketed = sum(nesting_depth(tree) > 0 for tree in trees)
        labels = "before" if 2 * sum(map(has_calls, trees)) > bracketed else "first"

    def pairs() -> Iterator[tuple[Tree, list[str]]]:
        for row, each in enumerate(target):
            yield each.tree, list(filter(can_copy, source[row].words)) if can_copy else []

    found["grammar"] = gather(labels, pairs, grammar)
    if earlier["target_tags"] and not grammar:  # What that model could write stays possible.
        found["grammar"]["level"] = "none"
    if settings.grammar == "auto":
        log.info("taking the grammar as %s; --grammar says otherwise", found["grammar"]["level"])
    return found


class Translate(GeneratingTask):
    """The task ``translate``, from a source to a sentence or to a nested target.

    Nested targets are forms, prefix notation and whole trees; see :mod:`trees.nesting`.
    """

    inputs = ("source",)
    lower_is_better = ("perplexity",)
    settings_type, reader_type = TranslateSettings, TranslationReader
    recipes: ClassVar = {"tuned": TUNED, "paper": TUNED | {"model": "tree2tree"}}
    model_family = ModelFamily(
        TREE_TRANSDUCERS | SEQUENCE_TRANSDUCERS, OWN_SOURCE, defaults=_BY_MODEL
    )
    defaults_for = staticmethod(defaults_for_pairs)

    @staticmethod
    def survey(source: Sequence[Tree], target: Sequence[Target], setup: Setup) -> Values:
        """Learn the targets' labels and grammar, and which source words are names."""
        found = {}
        if setup.settings.copy:
            found["names"] = name_shares(zip(source, (each.tree for each in target), strict=True))
            if not found["names"] and not setup.earlier:  # An earlier model goes on copying.
                raise InputError("there is nothing to copy: no target has a word of its source")
        if setup.settings.targets != "sentences":
            return found | _survey_nested(source, target, setup)
        bleu_for(_notation(setup).language)  # If it lacks a package, it says so before training.
        decoded = (setup.architecture.to_decoded(each.tree) for each in target)
        return found | survey_targets(decoded, setup.earlier)

    def __init__(
        self,
        *,
        words: WordInput | None,
        tag_count: int,
        setup: Setup,
        target_tags: list[str],
        target_words: list[str],
        shapes: list[list[int]],
        grammar: Values | None = None,
        operands: list[str] | None = None,
        names: dict[str, float] | None = None,
    ) -> None:
        is_nested = setup.settings.targets != "sentences"
        vocabularies = Vocabulary(target_tags), Vocabulary(target_words)
        labels = NodeLabels(*vocabularies, shapes, is_nested, _copyable(setup, operands))
        super().__init__(words, tag_count, setup, labels, names)
        self.notation, self._grammar = _notation(setup), grammar
        self._reads_prefix = "prefix" in (setup.settings.targets, setup.reader.parsing.parser)
        self.select = "exact_match" if is_nested else "perplexity"
        if setup.settings.rules and (constraints := self.constraints(Call(setup.settings))):
            next(constraints.automata())  # Wrong rules are refused before an epoch is spent.

    def constraints(self, call: Call) -> Constraints | None:
        settings = call.settings
        if self._grammar is not None:
            own = settings.grammar, settings.rules, self.notation.arities
            return Constraints.of(self._grammar, *own, self.labels)
        asks = settings.rules or settings.grammar in ("full", "counts") or call.forbid
        if self.labels.nested and asks:
            raise InputError("this model was saved without a grammar: train it again to give rules")
        return None

    def unread_settings(self) -> dict[str, str]:
        names = ["unordered", "grammar", "rules"]
        if self.labels.nested:
            names = ["target_lang", "target_tokenizer"]
        names += [] if self._reads_prefix else ["arities"]
        return dict.fromkeys(names, f"targets that are {self.settings.targets}")

    def written(self, grown: Tree) -> Row:
        return {"tree": self.notation.tree(grown).to_brackets(), "text": self.notation.text(grown)}

    def rows_for_metrics(self, source: EncodedTrees, target: Targets, *, call: Call) -> list[Row]:
        """Each target's loss and length, and unless perplexity is enough, the prediction.

        ``length`` counts a sentence's words and its end, or all the pieces of a nested target.
        """
        rows = [
            {
                "gold": text or self.notation.text(tree),
                "loss": -row["score"],
                "length": len(tree) if self.labels.nested else len(tree.words) + 1,
            }
            for (tree, text), row in zip(target.given, self.scores(source, target), strict=True)
        ]
        if call.selecting == "perplexity" and not call.settings.metrics:
            return rows  # Translations would take long.
        key, unordered = self.notation.key, call.settings.unordered.replace(",", " ").split()
        constraints = self.constraints(call)
        grammars = constraints and (constraints.of_well_formed, constraints.in_force)
        for row, (gold, _), ranked in zip(
            rows, target.given, self.generate(source, call), strict=True
        ):
            row["prediction"] = self.row(ranked, call)
            row["predicted"] = row["prediction"]["text"]
            row["exact_match"] = key(ranked[0].tree, unordered) == key(gold, unordered)
            if grammars:
                row["ill_formed"] = not grammars[0].accepts(ranked[0].tree)
                row["forbidden_targets"] = not grammars[1].accepts(gold)
        return rows

    def metrics(self, rows: list[Row], target: list[Target]) -> Metrics:
        """Perplexity, which includes the cost of shapes and tags, and the predictions' scores."""
        loss, length = (sum(row[key] for row in rows) for key in ("loss", "length"))
        scores: Metrics = {"perplexity": math.exp(min(loss / length, 700))}
        if "prediction" not in rows[0]:
            return scores
        predicted, gold = (
            [self.notation.for_bleu(row[key]) for row in rows] for key in ("predicted", "gold")
        )
        scores["exact_match"] = fmean(row["exact_match"] for row in rows)
        scores |= translation_scores(predicted, gold, self.notation.language)
        for name in ("ill_formed", "forbidden_targets"):
            if name in rows[0]:
                scores[name] = fmean(row[name] for row in rows)
        return scores | {"truncated": sum(row["prediction"]["truncated"] for row in rows)}
