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

Any step may raise ``Unfusable``, and the planned engine then runs. The protocol ``Cell`` lists what
is compiled and what is not.

The speed has these sources:

- Numbers of children that give the same expressions share one kernel.
- Products of a given field leave the loop over levels, and run once for each distinct word or tag.
- A weight's gradient is one matrix product for the whole sweep.
- All arithmetic between two products becomes a few loops. LLVM comes with ``llvmlite``, so no C++
  compiler is needed. All widths of a cell share their machine code, which is cached on disk.
- Each of torch's threads takes whole trees through all their levels, with weights packed once.
- Large products are left to torch, except on AMD processors with AVX-512, which torch's library
  does not use there.

``torch.compile`` cannot do this job, because the shapes change at every level. It compiles the
network around ``propagate``, and leaves the sweep to the engines.

Values and gradients equal those of ``prop_nodes`` up to rounding, also at infinities, NaN, signed
zeros, ties, masks and the ends of the float range. The docstring of ``propagate`` has the
exceptions. An output that the loss does not use contributes no gradient, so the weights behind it
get None. Where torch's own loops disagree with each other, as on ``gelu(inf)``, the compiled code
gives one of their answers. Second derivatives are right, but they come from torch's operations,
and their cost grows with levels times nodes.

Before new code is used, ``checking`` compares it with the planned engine on a ``sample`` of the
batch. A cell whose values or gradients differ by more than 1% in float32 stays on that engine. The
check draws no random numbers, but hooks on the weights' gradients see it.
"""
