"""The fused engine: a whole sweep as one autograd function, derived from a cell's own functions.

``tracing`` turns the functions into expressions for one node. ``deriving`` hoists what needs no
child, differentiates the rest, and orders it into loops and matrix products. ``cpu``, ``gpu`` and
``in_torch`` run those stages.
"""
