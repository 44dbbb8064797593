"""From a cell's functions to expressions for one node.

At every call, ``recorder`` runs the functions on stand-ins, and follows their calls of torch along
a ``tape``. Only a tape that is new goes on to ``sizes``, which finds each result's shape, and to
``interpreter``, which finds its expressions. ``effects`` keeps all this from changing the cell.
"""
