"""`WordEmbedding`, which is public beside the models, and is defined beside the word vectors."""

from dgl_treelstm.data.vectors.words import WordEmbedding as WordEmbedding
