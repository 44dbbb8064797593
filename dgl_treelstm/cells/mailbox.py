"""What cells with ordered children share."""

from __future__ import annotations

from torch import Tensor
from torch.nn import functional

State = dict[str, Tensor]


def padded(mailbox: Tensor, children: int) -> Tensor:
    """A mailbox of shape ``(nodes, children, width)``, with zeros for absent children."""
    absent = children - mailbox.shape[1]
    return functional.pad(mailbox, (0, 0, 0, absent)) if absent else mailbox
