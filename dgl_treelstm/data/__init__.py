"""From files to prepared corpora: tables, datasets, vocabularies, vectors and caches."""
