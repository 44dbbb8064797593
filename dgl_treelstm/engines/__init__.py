"""Batches of trees, and the engines that run a cell over them.

``dispatch.propagate`` is the entry, and chooses one of three engines that give the same results.
``planned`` calls the cell's functions level by level, and is the one to read first. ``prop_nodes``
has DGL schedule them, and ``fused`` has the compiler turn them into machine code.
"""
