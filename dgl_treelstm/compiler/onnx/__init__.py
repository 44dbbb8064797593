"""The ONNX back end: from code that computes on a batch to a graph for trees of any shape.

``recording`` lets torch's exporter follow the code, which gets a ``stand_in`` for the batch. Only a
sweep is special: the fused engine traces its cell, ``programs`` finds for which numbers of children
that holds, and ``sweeps`` writes a loop over the levels of ``forests``, whose body is the cell's
``equations``. All of them build their operators with ``graph``.
"""
