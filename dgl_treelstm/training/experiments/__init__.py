"""Seeds, folds, ablations and tables of results."""
