"""What your own code must look like. Each protocol's docstring has an example that runs.

They are for reading and for type checkers: nothing needs to inherit from them.
"""

from .cells.decoder_protocol import DecoderCell
from .cells.protocol import Cell
from .data.parsing.protocol import Parser
from .models.encoders.protocol import Encoder
from .tasks.objectives import Loss, Metric
from .tasks.protocol import Task
from .training.epochs.callbacks import Callback, EpochEnd

__all__ = [
    "Callback",
    "Cell",
    "DecoderCell",
    "Encoder",
    "EpochEnd",
    "Loss",
    "Metric",
    "Parser",
    "Task",
]
