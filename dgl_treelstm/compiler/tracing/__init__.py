"""From a cell's functions to expressions for one node.

At every call, ``recorder`` runs the functions on stand-ins, and follows their calls of torch along
a ``tape``. Only a tape that is new goes on to ``sizes``, which finds each result's shape, and to
``interpreter``, which finds its expressions. ``effects`` keeps all this from changing the cell.

A trace cannot go stale, because the functions run again at every call, as they are then. They
cannot read the stand-ins' values or their number of nodes. Compiled code is looked up by the
recording alone, so whatever else the functions read can only lead to another recording.

- Only the library's own cells skip the recording. ``sealed`` watches their attributes, their code,
  the torch functions that they name, and the methods of ``Tensor`` and ``Module``. If one of these
  is patched, they are recorded at every call too. So a built-in cell may read nothing else.
- ``len(x)`` must give Python a plain number. A function that asks for it is therefore also recorded
  with each number of nodes that occurs in the batch.
- A cell in a new state is first tried on a copy, so tracing leaves the user's object as it was. An
  effect outside the cell, such as ``print`` or a global counter, does happen during a recording. If
  it is noticed, the cell runs on the planned engine from then on.
- A torch function is recorded as a whole. A trace does not see a patch of what that function calls
  inside, nor a ``TorchDispatchMode``.
"""
