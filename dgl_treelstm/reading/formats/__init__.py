"""One module for each way of writing trees in a file."""
