"""The training loop, with its steps, optimiser and development scores."""
