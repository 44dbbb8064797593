"""The settings of the tasks. A task names the class with those that it reads."""

from __future__ import annotations

from dgl_treelstm.data.parsing.forms import TARGET_VERSION
from dgl_treelstm.data.parsing.settings import TOKENIZERS
from dgl_treelstm.models.catalog import ENCODERS, SEQUENCE_TRANSDUCERS, TREE_TRANSDUCERS
from dgl_treelstm.models.grammar.rules import LEVELS, check_rules
from dgl_treelstm.support.settings import (
    GENERATION,
    MODEL,
    OBJECTIVE,
    TRAINING,
    Settings,
    Values,
    setting,
)

_SEARCH: Values = {"commands": ("evaluate", "predict", "explain"), "may_change": True}


class TaskSettings(Settings):
    """The settings that every task has."""

    group = OBJECTIVE

    model: str = setting(
        "tag-hyper",
        f"the architecture: {', '.join(ENCODERS)}; to generate, {', '.join(TREE_TRANSDUCERS)}; "
        f"to translate, also {', '.join(SEQUENCE_TRANSDUCERS)}; or MODULE:CLASS",
        group=MODEL,
    )
    metrics: Values = setting(
        {},
        "custom metrics, each as NAME=MODULE:FUNCTION",
        commands=("evaluate",),
        may_change=True,
    )


class OwnTaskSettings(TaskSettings):
    """The settings of a task that names no ``settings_type``, and takes its options as keywords."""

    task_options: Values = setting({}, "keyword arguments for the constructor of a custom task")


class LossSettings(TaskSettings):
    """The settings of a task whose loss a user may replace."""

    loss: str = setting("", "a custom loss function, as MODULE:FUNCTION")
    dropout: float = setting(
        0.0, "dropout on the encoder's output and in the head", below=1, group=TRAINING
    )


class HeadSettings(LossSettings):
    """The settings of a task that ends in a small feed-forward network."""

    head_width: int = setting(
        100, "the width of the head's hidden layer", least=1, below=2**31, group=MODEL
    )


class SmoothingSettings(LossSettings):
    """The settings of a task that chooses among labels, or writes them."""

    label_smoothing: float = setting(
        0.0, "the share of a label's probability that is spread over all classes", below=1
    )

    def idle(self) -> dict[str, str]:
        names = self.specs.keys() & {"label_smoothing", "class_weights"} if self.loss else ()
        return dict.fromkeys(names, "a loss of your own")


class LabelSettings(HeadSettings, SmoothingSettings):
    """The settings of the tasks that choose among classes."""

    class_weights: str = setting(
        "", "the weight of each class in the loss: balanced, or a JSON object of labels and weights"
    )
    calibrate: bool = setting(
        False,
        "calibrate the probabilities, with a temperature that is fitted on the validation set",
    )


class TagSettings(LabelSettings):
    """The settings of ``tag``."""

    def idle(self) -> dict[str, str]:
        return super().idle() | {"readout": "the task tag, which reads every node"}


class MatchSettings(LabelSettings):
    """The settings of ``match``, and of any task with several labels an example."""

    multi_label: bool = setting(False, "let each example have any number of labels")


class NodeLossSettings(LossSettings):
    """The settings of a task that can also learn from targets at nodes."""

    node_loss: float = setting(
        0.0,
        "the weight of the loss on targets at nodes other than the root; 0 ignores those targets, "
        "and regress takes 2 if they have names, as in query plans",
    )


class ClassifySettings(NodeLossSettings, MatchSettings):
    """The settings of ``classify``."""


class RegressSettings(NodeLossSettings, HeadSettings):
    """The settings of ``regress``."""

    scale: str = setting(
        "auto",
        "how scores are learned: as they are (linear), as logarithms (log), or as a distribution "
        "over five levels (levels); auto takes log if they have a heavy tail, and otherwise "
        "linear",
        choices=("auto", "linear", "log", "levels"),
    )
    interval: float = setting(
        0.0,
        "also predict an interval that holds this share of true scores on average, such as 0.9",
        below=1,
    )

    def idle(self) -> dict[str, str]:
        names = ("interval", "node_loss") if self.scale == "levels" else ()
        return dict.fromkeys(names, "the scale levels")


class GenerationSettings(SmoothingSettings):
    """The settings of the tasks that generate trees, mostly of their search."""

    group = GENERATION

    content_weight: float = setting(
        1.0, "the weight of the loss on the nodes' labels, relative to the loss on the tree's shape"
    )
    beam: int = setting(5, "the beam size; 1 is greedy search", least=1, below=1001, **_SEARCH)
    n_best: int = setting(
        0,
        "also list this many of the best trees for each input, with their probabilities",
        below=1001,
        commands=("predict",),
        may_change=True,
    )
    length_penalty: float = setting(
        0.0,
        "beam search divides a finished tree's log-probability by its number of nodes to this "
        "power; higher values favour larger trees",
        below=10,
        **_SEARCH,
    )
    max_nodes: int = setting(
        400,
        "the most nodes that a generated tree may have, or the most tokens of a logical form",
        least=1,
        below=2**31,
        **_SEARCH,
    )
    max_depth: int = setting(
        100, "the greatest depth that a generated tree may have", below=2**31, **_SEARCH
    )


class ReconstructSettings(GenerationSettings):
    """The settings of ``reconstruct``."""

    max_children: int = setting(
        8,
        "the most children that the decoder gives a node; trees with wider nodes are binarised",
        least=2,
    )
    relabel: float = setting(
        0.0,
        "data augmentation for trees without words: the share of training trees that get new "
        "random labels",
        below=1.0001,
    )

    def idle(self) -> dict[str, str]:
        alone = "reconstruction, which goes through the root vector alone"
        return super().idle() | {"attention": alone}


class TranslateSettings(GenerationSettings):
    """The settings of ``translate``."""

    targets: str = setting(
        "auto",
        "what the targets are: sentences, logical forms or other text with brackets (forms), "
        "prefix notation, or trees",
        choices=("auto", "sentences", "forms", "prefix", "trees"),
    )
    copy: bool = setting(
        False, "let the decoder copy words from the source, such as names that it has never seen"
    )
    grammar: str = setting(
        "auto",
        "constrain decoding by rules learned from the training targets: none only balances "
        "brackets, counts fixes each function's number of arguments, and full also which "
        "arguments it takes",
        choices=("auto", *LEVELS),
        **_SEARCH,
    )
    rules: Values = setting(
        {},
        'custom grammar rules for some labels, as in {"and": {"counts": ["2+"]}}; a rule may list '
        "counts, nodes and leaves",
        **_SEARCH,
    )
    unordered: str = setting(
        "",
        "functions whose arguments may stand in any order when exact match is scored, as in and,or",
        commands=("evaluate",),
    )
    target_version: int = setting(
        TARGET_VERSION,
        "the version of the rules that read targets; a saved model keeps its own",
        least=1,
        below=TARGET_VERSION + 1,
    )
    target_lang: str = setting(
        "zh", "the target language; by default it is chosen from the targets' alphabet"
    )
    target_tokenizer: str = setting(
        "auto", "how target text is split into words", choices=TOKENIZERS
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_rules(self.rules)
