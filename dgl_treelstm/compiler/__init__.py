"""The compiler, which turns a cell's own functions into one autograd function for a whole sweep.

A reader who only wants to run or write cells needs none of this. It is the ``fused`` engine, and
``engine.run`` is its entry. The way through it:

1. ``tracing`` calls the cell's functions on stand-ins, and gives a ``Program`` for each number of
children: the ``expressions`` for what one node writes.

2. ``deriving`` makes a ``Kernel`` of each program. It takes out the products that need no child's
state, differentiates the rest, and orders both passes into loops and matrix products.

3. ``sweep`` joins the kernels into the autograd function. ``layout`` sorts a batch's nodes for it,
and ``inputs`` computes the tensors that it starts from.

4. A backend runs the passes: ``cpu`` with LLVM, ``gpu`` with Triton, or ``in_torch``. ``onnx``
writes the same expressions to a file instead.

Before new code is used, ``checking`` compares it with the planned engine on a ``sample`` of the
batch. Any step may raise ``Unfusable``, and the planned engine then runs.
"""
