"""The defaults of ``translate``. They were chosen on development data."""

from __future__ import annotations

import math
from itertools import islice

from dgl_treelstm.data.parsing.forms import is_name
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.settings import TranslateSettings
from dgl_treelstm.tasks.summary import SAMPLE, Default, Summary, pretrained_vectors
from dgl_treelstm.trees.nesting import nesting_depth

from .generating import GENERATING

TUNED = GENERATING | {
    "epochs": 7,
    "train_vectors": True,
    "dropout": 0.2,
    "input_dropout": 0.2,
    "word_dropout": 0.02,
    "label_smoothing": 0.1,
    "length_penalty": 1.0,
    "dev_share": 0.05,
}
#: For fewer pairs than each number, in turn, what replaces the values above.
_BY_SIZE: dict[int, Values] = {
    10_000: {"batch_size": 32, "hidden_width": 128, "word_width": 128, "learning_rate": 4e-3},
    2_000: {"batch_size": 16, "hidden_width": 96, "word_width": 64, "learning_rate": 0.01}
    | {"dropout": 0.4, "input_dropout": 0.4, "word_dropout": 0.1, "averaging": 3.0},
    100: {"batch_size": 4, "dropout": 0.1, "input_dropout": 0.1, "word_dropout": 0.02},
}
#: Nearly each word of such a source stands for a part of its target, so few are dropped.
_FEW_FORMAL: Values = {"hidden_width": 128, "word_width": 128, "learning_rate": 6e-3}
_FEW_FORMAL |= {"dropout": 0.25, "input_dropout": 0.1, "word_dropout": 0.0}
#: Most words of such a source are names and things, by which a model would learn a pair by heart.
_WORDY: Values = {"min_count": 8, "mark_repeats": True, "weight_decay": 0.3, "averaging": 0.0}
_WORDY |= {"batch_size": 32, "hidden_width": 96, "word_width": 64, "learning_rate": 0.01}
_WORDY |= {"dropout": 0.25, "input_dropout": 0.15, "word_dropout": 0.1}
#: Pretrained vectors tell the rare verbs apart. Fine-tuning would learn the names by heart again.
_WORDY_PROSE: Values = {"train_vectors": False, "input_dropout": 0.3, "word_dropout": 0.2}
#: Sources are wordy if they have so many distinct words for each distinct label of the targets.
_WORDS_PER_LABEL = 20
#: Fewer distinct words than this are a closed list, which is better learned than copied.
_NAMES_PER_PAIR = 0.05
#: Epochs are as many as give so many steps, up to a limit that only the fewest steps override.
_STEPS, _MOST_EPOCHS, _FEWEST_STEPS = 2500, 40, 120


def defaults_for_pairs(summary: Summary, settings: TranslateSettings) -> list[Default]:
    """Fewer pairs get a smaller model, smaller batches and more epochs."""
    count = len(summary.corpus)
    table = [Default(count < size, f"{count:,} pairs", own) for size, own in _BY_SIZE.items()]
    # The inner nodes that the parser brackets makes say nothing that its tokens do not.
    parser_name = (summary.corpus.info.parser or "").partition(" ")[0]
    has_structure = summary.kind == "trees" and parser_name != "brackets"
    table.append(Default(has_structure, "sources that are trees", {"inner_nodes": True}))
    if settings.targets != "sentences":
        table += _for_formal_targets(summary, settings)
    elif count >= max(_BY_SIZE):  # A smaller model has narrower words than the vectors are.
        table.append(pretrained_vectors(summary))
    sizes = [
        row.values["batch_size"] for row in table if row.applies and "batch_size" in row.values
    ]
    steps = math.ceil(count / [TUNED["batch_size"], *sizes][-1])
    epochs = max(min(round(_STEPS / steps), _MOST_EPOCHS), TUNED["epochs"], _FEWEST_STEPS // steps)
    return [*table, Default(True, f"{count:,} pairs", {"epochs": epochs})]


def _for_formal_targets(summary: Summary, settings: TranslateSettings) -> list[Default]:
    """The rows for targets that are forms, prefix notation or trees."""
    corpus, count = summary.corpus, len(summary.corpus)
    pairs = [example.inputs for example in islice(corpus, SAMPLE)]
    repeated = [set(filter(is_name, {*a.words} & {*b.words})) for a, b in pairs]
    words = {word for source, _ in pairs for word in source.words}
    labels = {label for _, target in pairs for label in (*target.words, *target.tags)}
    is_wordy = 500 <= count < 10_000 and len(words) >= _WORDS_PER_LABEL * len(labels)
    is_few = count < 2_000 or is_wordy
    has_names = len(set().union(*repeated)) >= _NAMES_PER_PAIR * len(pairs)
    copies = 2 * sum(map(bool, repeated)) >= len(pairs) and (has_names or is_wordy)
    is_prose = summary.kind == "sentences" and corpus.info.text_inputs[0]

    largest = [corpus[at].inputs[1] for at in corpus.sizes.argsort()[-100:].tolist()]
    search = {
        "length_penalty": 0.7,
        "max_nodes": max(settings.max_nodes, 2 * max(map(len, largest))),
        "max_depth": max(settings.max_depth, 2 * max(map(nesting_depth, largest))),
    }
    few, wordy = "few formal targets", "sources with a far larger vocabulary than their targets"
    of_the_tree = "cell", "inverse_start", "binarization"
    return [
        Default(True, "formal targets", search),
        Default(copies, "targets that repeat source words", {"copy": True}),
        Default(100 <= count < 2_000, few, _FEW_FORMAL),
        Default(is_few, few, {"dev_share": 0.0}, unless=("patience", "select")),
        Default(is_wordy, wordy, _WORDY),
        Default(is_wordy and is_prose, wordy, {"source_tree": False}, unless=of_the_tree),
        Default(
            is_wordy and is_prose and bool(summary.vectors),
            wordy,
            _WORDY_PROSE | {"vectors": summary.vectors},
        ),
    ]
