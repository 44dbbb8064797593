"""The task regress, which predicts numbers."""
