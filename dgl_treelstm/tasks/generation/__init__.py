"""The tasks that generate a tree: reconstruct and translate."""
