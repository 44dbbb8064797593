"""The tasks that choose among classes: classify, match and tag."""
