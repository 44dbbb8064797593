"""Trees, their file formats and their transformations. Imports neither torch nor DGL."""
