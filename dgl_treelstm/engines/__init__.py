"""Batches of trees, and the engines that run a cell over them.

``dispatch.propagate`` is the entry, and chooses one of three engines that give the same results.
``prop_nodes`` has DGL schedule the cell's functions, and is the one to read first. ``planned``
calls them from indices of its own, and ``fused`` has the compiler turn them into machine code.
"""
