"""From a user's file to a batch: formats, parsers, word vectors, vocabularies and the cache."""
