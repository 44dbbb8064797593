"""The built-in models of a comparison, whose names the command line needs without torch."""

TREE = "tree"
BASELINES = ("constant", "flat", "sequence")
