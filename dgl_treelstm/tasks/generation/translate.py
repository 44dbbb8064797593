"""Translating into a sentence of another language, a logical form, a program or any tree."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from statistics import fmean
from typing import ClassVar, NamedTuple, Self

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.parsing.forms import has_calls
from dgl_treelstm.data.preparation import Preparation, as_given
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.shapes import Shape
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.catalog import SEQUENCE_TRANSDUCERS, TREE_TRANSDUCERS
from dgl_treelstm.models.grammar.gathering import gather
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.driver import Inputs, Metrics, Outcome, Row
from dgl_treelstm.tasks.settings import TranslateSettings
from dgl_treelstm.trees.nesting import child_count, nesting_depth
from dgl_treelstm.trees.tree import Tree

from .constraints import Constraints
from .generating import GENERATING, GeneratingDriver
from .name_dropout import NameDropout, hide_words
from .notations import Sentences, Trees, notation, notations_in
from .operands import is_operand, operand_kinds
from .translation_scores import bleu_for, translation_scores

log = logging.getLogger(__name__)

_TUNED = GENERATING | {
    "epochs": 7,
    "train_vectors": True,
    "dropout": 0.2,
    "input_dropout": 0.2,
    "word_dropout": 0.02,
    "label_smoothing": 0.1,
    "length_penalty": 1.0,
    "dev_share": 0.05,
}
_ATTENTIVE = {"attention": True, "source_context": True}
#: For fewer pairs than each number, in turn, what replaces the values above.
_BY_SIZE: dict[int, Values] = {
    10_000: {"batch_size": 32, "hidden_width": 128, "word_width": 128, "learning_rate": 4e-3},
    2_000: {"batch_size": 16, "hidden_width": 96, "word_width": 64, "learning_rate": 0.01}
    | {"dropout": 0.4, "input_dropout": 0.4, "word_dropout": 0.1, "averaging": 3.0},
    100: {"batch_size": 4, "dropout": 0.1, "input_dropout": 0.1, "word_dropout": 0.02},
}
#: Epochs are as many as give so many steps, up to a limit that only the fewest steps override.
_STEPS, _MOST_EPOCHS, _FEWEST_STEPS = 2500, 40, 120


class _Details(NamedTuple):
    #: The target's words and its end; of a form or a whole tree, all its pieces.
    length: int
    is_exact: bool = False
    #: Whether the grammar refuses the output, and the target.
    is_ill_formed: bool = False
    is_forbidden: bool = False


def _is_copied(fits: Callable[[str], bool], kinds: Collection[str], word: str) -> bool:
    """Whether a word fits the notation, and looks like training's operands."""
    return fits(word) and is_operand(word, kinds)


class Translate(GeneratingDriver):
    settings_type = TranslateSettings
    recipes: ClassVar = {"tuned": _TUNED, "paper": _TUNED | {"model": "tree2tree"}}
    architectures = TREE_TRANSDUCERS | SEQUENCE_TRANSDUCERS
    architecture_defaults: ClassVar = {"tree2tree-plus": _ATTENTIVE}
    choices = previewed = ("data_kind", "sources", "targets", "target_version")
    extended = ("grammar", "operands")

    _generates = True
    _name_dropout: NameDropout | None = None

    @property
    def is_nested(self) -> bool:
        return bool(self.facts["targets"] != "sentences")

    @property
    def selection(self) -> str:
        return "exact_match" if self.is_nested else "perplexity"

    @property
    def costs(self) -> Sequence[str]:
        return ("perplexity",)

    @property
    def notation(self) -> Sentences | Trees:
        return notation(self.facts, self.setup.settings, self.setup.parsing.operators)

    def can_copy(self) -> Callable[[str], bool] | None:
        if not self.setup.settings.copy:
            return None
        fits, kinds = self.notation.can_copy, self.facts.get("operands")
        return fits if kinds is None else partial(_is_copied, fits, kinds)

    def needs(self, labelled: bool) -> Needs:
        return Needs("translation" if labelled else "source")

    def what_is_read(self, labelled: bool) -> Needs:
        needs = super().what_is_read(labelled)
        return replace(needs, raw_text=True) if self.facts.get("sources") == "prefix" else needs

    def preview(self, examples: Sequence[Example]) -> None:
        super().preview(examples)
        parsing = replace(self.setup.parsing, kind=self.facts["data_kind"])
        self.facts |= notations_in(examples, self.setup.settings, parsing)

    def sides(self) -> list[Preparation]:
        """A sentence loses nothing but tags with its unary chains. Any other tree keeps them."""
        whole = self.facts["sources"] != "sentences" and not self.architecture.needs_two_children()
        source = self.preparation(Shape("phrases", 2) if whole else Shape("binary"))
        if self.facts["sources"] == "prefix":
            source = replace(source, settings=replace(source.settings, parser="prefix"))
        return [source, self.notation.preparation(source)]

    def suited_settings(self, corpus: Corpus) -> Values:
        """Fewer pairs get a smaller model, smaller batches and more epochs."""
        values: Values = {}
        for size, own in _BY_SIZE.items():
            values |= own if len(corpus) < size else {}
        steps = math.ceil(len(corpus) / (_TUNED | values)["batch_size"])
        epochs = min(round(_STEPS / steps), _MOST_EPOCHS)
        values["epochs"] = max(epochs, _TUNED["epochs"], _FEWEST_STEPS // steps)
        if self.is_nested:
            largest = corpus.sizes.argsort()[-100:].tolist()
            targets, settings = [corpus[at].inputs[1] for at in largest], self.setup.settings
            values |= {
                "length_penalty": 0.7,
                "max_nodes": max(settings.max_nodes, 2 * max(map(len, targets))),
                "max_depth": max(settings.max_depth, 2 * max(map(nesting_depth, targets))),
            }
        return values

    def strata(self, corpus: Corpus) -> list[Hashable]:
        """Of a handful of forms none can be spared, so each is a group of its own."""
        handful = self.is_nested and len(set(self.groups(corpus))) < 10
        return list(range(len(corpus))) if handful else super().strata(corpus)

    def survey(self, train: Corpus, whole: Corpus) -> None:
        wanted = self.setup.settings.targets
        if wanted not in ("auto", self.facts["targets"]):
            raise InputError(f"the earlier run's targets are {self.facts['targets']}, not {wanted}")
        if self.is_nested and all(map(child_count, self.vocabularies.get("target_tags", ()))):
            self.vocabularies["target_tags"] = []  # They are an earlier reconstruction's.
        # What an earlier model without a grammar could write must stay possible.
        is_free = bool(self.vocabularies.get("target_tags")) and "grammar" not in self.facts
        super().survey(train, whole)
        if self.is_nested:  # An earlier model's tags stay in use.
            shapes = {(child_count(tag), False) for tag in self.vocabularies["target_tags"]}
            shapes |= {(1, True)} if self.vocabularies["target_words"] else set()
            self.facts["shapes"] = [list(shape) for shape in sorted(shapes)]
        else:
            bleu_for(self.notation.language)  # If it lacks a package, it says so before training.
        if self.setup.settings.copy:
            self._name_dropout = NameDropout(example.inputs for example in train)
            if not self._name_dropout.shares:
                raise InputError(
                    "there is nothing to copy: no target has a word of its source",
                    train.about["name"],
                )
        if self.is_nested and self.setup.settings.copy and self.facts["target_version"] > 2:
            self._gather_operands(train)
        if self.is_nested:
            self._gather_grammar(train, is_free)

    def _gather_operands(self, train: Corpus) -> None:
        pairs = (example.inputs for example in train)
        copied = chain.from_iterable({*source.words} & {*target.words} for source, target in pairs)
        kinds = operand_kinds(filter(self.notation.can_copy, copied))
        self.facts["operands"] = sorted(kinds.union(self.facts.get("operands", ())))

    def _gather_grammar(self, train: Corpus, is_free: bool) -> None:
        can_copy, earlier = self.can_copy(), self.facts.get("grammar")
        labels = earlier["labels"] if earlier else "tags"
        if self.facts["targets"] == "forms" and not earlier:
            calls = sum(has_calls(example.inputs[1]) for example in islice(train, 1000))
            bracketed = sum(nesting_depth(each.inputs[1]) > 0 for each in islice(train, 1000))
            labels = "before" if 2 * calls > bracketed else "first"

        def pairs() -> Iterator[tuple[Tree, list[str]]]:
            for source, target in (example.inputs for example in train):
                yield target, list(filter(can_copy, source.words)) if can_copy else []

        self.facts["grammar"] = gather(labels, pairs, earlier)
        self.facts["grammar"] |= {"level": "none"} if is_free else {}
        constraints = self.constraints()
        assert constraints is not None
        if self.setup.settings.grammar == "auto":
            log.info("taking the grammar as %s; --grammar says otherwise", constraints.level)
        next(constraints.automata())  # Wrong rules are refused before an epoch is spent.

    def constraints(self) -> Constraints | None:
        settings = self.setup.settings
        if self.is_nested and "grammar" in self.facts:
            own = settings.grammar, settings.rules, self.notation.arities
            return Constraints.of(self.facts["grammar"], *own, self.node_labels)
        asks = settings.rules or settings.grammar in ("full", "counts") or self.setup.code.forbid
        if self.is_nested and asks:
            raise InputError("this model was saved without a grammar: train it again to give rules")
        return None

    def idle(self) -> dict[str, str]:
        of_sentences = ["target_lang", "target_tokenizer"]
        names = of_sentences if self.is_nested else ["unordered", "grammar", "rules"]
        if "prefix" not in (self.facts["targets"], self.sides()[0].settings.parser):
            names.append("arities")
        return super().idle() | dict.fromkeys(names, f"targets that are {self.facts['targets']}")

    def batch(self, examples: Sequence[Example]) -> Batch:
        batch, labels = super().batch(examples), self.node_labels
        if labels.can_copy is None:
            return batch
        return labels.annotate_source(batch, list(map(labels.copies, batch.trees)))

    def collate(self, examples: Sequence[Example], seed: int | None = None) -> Inputs:
        labels = self.node_labels
        if labels.can_copy is None:
            return super().collate(examples)
        source = super().batch(examples)
        hidden: list[set[str]] = [set()] * len(examples)
        if seed is not None and self._name_dropout is not None:
            hidden = self._name_dropout.draw(source.trees, seed)
            hide_words(source, hidden)
        copies = list(map(labels.copies, source.trees, hidden))
        target = Batch(map(self.target, examples))
        return labels.annotate_source(source, copies), labels.annotate(target, copies)

    def written(self, grown: Tree) -> Row:
        return {"tree": self.notation.tree(grown).to_brackets(), "text": self.notation.text(grown)}

    def reference(self, example: Example) -> str:
        """The target as the user wrote it, if that was text."""
        given = as_given(example, 1)
        return given if isinstance(given, str) else self.notation.text(example.inputs[1])

    def for_development(self, select: str) -> Self:
        """Perplexity needs no translations, which take long."""
        task = super().for_development(select)
        task._generates = select != "perplexity" or bool(self.setup.code.metrics)
        return task

    def outcomes(self, examples: Sequence[Example]) -> list[Outcome]:
        targets = [example.inputs[1] for example in examples]
        lengths = [len(tree) if self.is_nested else len(tree.words) + 1 for tree in targets]
        outcomes = [
            Outcome(self.reference(example), None, -score, _Details(length))
            for example, score, length in zip(
                examples, self.log_probabilities(examples), lengths, strict=True
            )
        ]
        if not self._generates:
            return outcomes
        key, unordered = self.notation.key, self.setup.settings.unordered.replace(",", " ").split()
        constraints = self.constraints()
        grammars = (constraints.of_well_formed, constraints.in_force) if constraints else ()
        for at, ranked in enumerate(self.generate(examples)):
            row, is_exact = (
                self.row(ranked),
                key(ranked[0].tree, unordered) == key(targets[at], unordered),
            )
            judged = zip(grammars, (ranked[0].tree, targets[at]), strict=False)
            details = _Details(lengths[at], is_exact, *(not x.accepts(tree) for x, tree in judged))
            outcomes[at] = outcomes[at]._replace(predicted=row["text"], details=details, row=row)
        return outcomes

    def scores(self, outcomes: Sequence[Outcome]) -> Metrics:
        """Perplexity includes the cost of shapes and tags."""
        loss = sum(outcome.loss for outcome in outcomes)
        length = sum(outcome.details.length for outcome in outcomes)
        scores: Metrics = {
            "examples": len(outcomes),
            "perplexity": math.exp(min(loss / length, 700)),
        }
        if self._generates:
            references, hypotheses = (
                list(map(self.notation.for_bleu, texts)) for texts in self.answers(outcomes)
            )
            scores["exact_match"] = sum(each.details.is_exact for each in outcomes) / len(outcomes)
            scores |= translation_scores(hypotheses, references, self.notation.language)
            if self.is_nested and "grammar" in self.facts:
                details = [outcome.details for outcome in outcomes]
                scores["ill_formed"] = fmean(each.is_ill_formed for each in details)
                scores["forbidden_targets"] = fmean(each.is_forbidden for each in details)
            scores["truncated"] = sum(
                outcome.row["truncated"] for outcome in outcomes if outcome.row
            )
        return scores
