"""How a network is trained, and on what."""

from __future__ import annotations

from dgl_treelstm.engines.names import ENGINES
from dgl_treelstm.support.settings import MACHINE, TRAINING, USING, Settings, Values, setting


class TrainingSettings(Settings):
    """The settings of the training loop."""

    group = TRAINING

    recipe: str = setting(
        "tuned", "the defaults for everything else", choices=("tuned", "paper", "contextual")
    )
    epochs: int = setting(12, "how many passes over the training data", least=1, may_change=True)
    patience: int = setting(
        0, "stop after so many epochs without a better development score; 0 never", may_change=True
    )
    select: str = setting("", "the development metric that picks the epoch, such as macro_f1")
    least_dev: int = setting(
        0, "keep the last epoch with fewer development examples, unless select or patience is set"
    )
    batch_size: int = setting(32, "examples a step, over all processes together", least=1)
    batch_nodes: int = setting(0, "also end a batch before it passes so many nodes; 0 never")
    curriculum: float = setting(
        0.0, "this share of the epochs comes first, on the smaller half of the examples", below=1
    )
    optimizer: str = setting(
        "adam", "adam, which is AdamW; any of torch's, such as sgd; or MODULE:CLASS"
    )
    optimizer_options: Values = setting({}, "keywords for the optimiser's constructor")
    learning_rate: float = setting(
        1e-3,
        "the learning rate; another optimiser has its own default",
        below=1e37,
    )
    schedule: str = setting(
        "constant",
        "constant; linear or cosine, which warm up and then fall to zero; one of torch's "
        "schedulers, such as StepLR; or MODULE:NAME",
    )
    schedule_options: Values = setting({}, "keywords for the schedule")
    weight_decay: float = setting(0.0, "weight decay; decoupled with Adam", below=1e37)
    clip: float = setting(0.0, "the largest gradient norm; 0 for no limit", below=1e37)
    averaging: float = setting(
        0.0, "evaluate and keep a moving average of the weights over about so many epochs"
    )
    dev_share: float = setting(
        0.1, "the share held out when there is no development file; 0 keeps the last epoch", below=1
    )
    seed: int = setting(0, "seeds the weights, the split, the order and dropout", below=2**31)
    autocast: bool = setting(False, "train in bfloat16, where the hardware has it")
    init_from: str = setting("", "start from the weights and the vocabularies of this saved model")
    callbacks: list[str] = setting(
        [], "called after each epoch or every few steps, each as MODULE:FUNCTION", may_change=True
    )


class MachineSettings(Settings):
    """Where and how a run computes. None changes what is learned, so a model leaves them out."""

    group = MACHINE

    engine: str = setting("auto", "what runs the cells", choices=ENGINES)
    device: str = setting("auto", "cpu, cuda, cuda:N, or auto for a GPU if there is one")
    workers: int = setting(
        0, "extra processes for parsing and for making batches", below=1025, commands=USING
    )
    checkpoint_seconds: float = setting(300.0, "also checkpoint this often within an epoch")
