"""Looking inside: traces of a propagation, and explanations of a model's predictions."""
