"""The architectures from a tree to a tree, one in each file, and the encoder that they share."""
