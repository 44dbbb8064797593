"""Where word vectors come from, and how they are trained."""

from __future__ import annotations

from dgl_treelstm.support.settings import MODEL, TRAINING, Settings, setting


class WordSettings(Settings):
    """The settings of a model's word vectors."""

    group = MODEL

    vectors: str = setting(
        "none",
        "pretrained word embeddings: a GloVe, word2vec or fastText file, spacy:NAME, hf:NAME or "
        "none; by default, text gets those of the spaCy pipeline that parses it",
    )
    encoder_layers: str = setting(
        "upper",
        "which layers of an hf: encoder are averaged into a word's embedding: the upper half, or "
        "all",
        choices=("upper", "all"),
    )
    train_vectors: bool = setting(False, "fine-tune pretrained word vectors, or an hf: encoder")
    encoder_learning_rate: float = setting(
        2e-5, "the learning rate of an hf: encoder that is fine-tuned"
    )
    word_width: int = setting(
        300,
        "the size of word embeddings that are learned from scratch; if you set it, text does not "
        "get spaCy's vectors",
        least=1,
    )
    input_dropout: float = setting(0.0, "dropout on the word embeddings", below=1, group=TRAINING)
    word_dropout: float = setting(
        0.0,
        "the share of words that are replaced by the unknown word in training",
        below=1,
        group=TRAINING,
    )

    @property
    def is_contextual(self) -> bool:
        return self.vectors.startswith("hf:")

    def idle(self) -> dict[str, str]:
        idle = {}
        if not self.is_contextual:
            idle["encoder_layers"] = "vectors that are not from an hf: encoder"
        if not (self.is_contextual and self.train_vectors):
            idle["encoder_learning_rate"] = "vectors that are not from a fine-tuned hf: encoder"
        if self.vectors != "none":
            idle["word_width"] = "pretrained vectors, which have their own width"
        return idle
