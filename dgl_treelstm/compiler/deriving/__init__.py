"""From a node's expressions to the stages of a forward and a backward pass."""
