"""Learned, static and contextual word vectors, and the batches that carry them."""
