"""What is built on a trained model: the command line, explanations and the index."""
