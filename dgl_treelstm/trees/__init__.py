"""The tree, and what needs nothing but its shape. Imports neither torch nor DGL."""
