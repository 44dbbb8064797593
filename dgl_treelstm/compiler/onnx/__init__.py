"""From a trained network to one ONNX graph for trees of any shape.

``network`` runs the task's own code once, on a ``stand_in`` for a batch, while ``recorder`` turns
each call of torch into ONNX's ``operations``. Only a sweep is special: the fused engine traces its
cell, ``programs`` finds for which numbers of children that holds, and ``sweeps`` writes a loop over
the levels of ``forests``, whose body is the cell's ``equations``.
"""
