"""The files of a run and of a saved model, and reading those of earlier formats."""
