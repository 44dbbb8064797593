"""Encode a tree, grow a tree: Tree2Tree, its improved form and its baselines."""
