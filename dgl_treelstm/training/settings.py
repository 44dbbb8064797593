"""How a network is trained, and on what."""

from __future__ import annotations

from dgl_treelstm.engines.names import ENGINES
from dgl_treelstm.support.settings import MACHINE, TRAINING, USING, Settings, Values, setting


class TrainingSettings(Settings):
    """The settings of the training loop."""

    group = TRAINING

    recipe: str = setting(
        "tuned",
        "a set of default hyperparameters: our tuned ones, the paper's, or those for a pretrained "
        "transformer (contextual)",
        choices=("tuned", "paper", "contextual"),
    )
    epochs: int = setting(12, "how many passes over the training data", least=1, may_change=True)
    patience: int = setting(
        0,
        "stop early after this many epochs without a better validation score; 0 never stops early",
        may_change=True,
    )
    select: str = setting(
        "", "the validation metric by which the best epoch is chosen, such as macro_f1"
    )
    least_dev: int = setting(
        0,
        "keep the last epoch, not the best, if the validation set has fewer examples than this; "
        "ignored if select or patience is set",
    )
    batch_size: int = setting(
        32, "the number of examples in a batch, over all processes together", least=1
    )
    batch_nodes: int = setting(
        0,
        "the most nodes in a batch, which limits memory; a larger tree is a batch of its own, and "
        "0 sets no limit",
    )
    curriculum: float = setting(
        0.0,
        "the share of the epochs, at the start, that train only on the smaller half of the "
        "examples",
        below=1,
    )
    optimizer: str = setting(
        "adam",
        "the optimiser: adam, which is AdamW; any other from torch.optim, such as sgd; or "
        "MODULE:CLASS",
    )
    optimizer_options: Values = setting({}, "keyword arguments for the optimiser's constructor")
    learning_rate: float = setting(
        1e-3,
        "the learning rate; each optimiser has its own default",
        below=1e37,
    )
    schedule: str = setting(
        "constant",
        "the learning rate schedule: constant; linear or cosine, which warm up and then fall to "
        "zero; one of torch's schedulers, such as StepLR; or MODULE:NAME",
    )
    schedule_options: Values = setting({}, "keyword arguments for the learning rate schedule")
    weight_decay: float = setting(0.0, "weight decay; decoupled with Adam", below=1e37)
    clip: float = setting(0.0, "clip gradients to this norm; 0 turns clipping off", below=1e37)
    averaging: float = setting(
        0.0,
        "evaluate and save a moving average of the weights, over about this many epochs; 0 turns "
        "averaging off",
    )
    dev_share: float = setting(
        0.1,
        "the share of the training data that is held out for validation if no validation set is "
        "given; 0 trains on all of it, and keeps the last epoch",
        below=1,
    )
    seed: int = setting(
        0,
        "the random seed for the weights, the validation split, the order of examples and dropout",
        below=2**31,
    )
    autocast: bool = setting(
        False, "train with mixed precision (bfloat16), if the hardware supports it"
    )
    init_from: str = setting(
        "",
        "fine-tune this saved model, keeping its architecture, vocabularies and scaling of "
        "features; parts of the head that do not fit the new task start anew",
    )
    callbacks: list[str] = setting(
        [],
        "functions to call after each epoch or every few steps, each as MODULE:FUNCTION",
        may_change=True,
    )


class MachineSettings(Settings):
    """Where and how a run computes. None changes what is learned, so a model leaves them out."""

    group = MACHINE

    engine: str = setting(
        "auto",
        "how the cells are run: by DGL (prop_nodes), in plain PyTorch (planned), or compiled "
        "(fused); auto compiles where it can",
        choices=ENGINES,
    )
    device: str = setting("auto", "cpu, cuda, cuda:N, or auto for a GPU if there is one")
    workers: int = setting(
        0, "extra processes for parsing and for making batches", below=1025, commands=USING
    )
    checkpoint_seconds: float = setting(300.0, "the seconds between checkpoints within an epoch")
