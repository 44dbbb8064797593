"""Where word vectors come from, and how they are trained."""

from __future__ import annotations

from dgl_treelstm.support.settings import MODEL, TRAINING, Settings, setting


class WordSettings(Settings):
    """The settings of a model's word vectors."""

    group = MODEL

    vectors: str = setting(
        "none",
        "a GloVe, word2vec or fastText file, spacy:NAME, hf:NAME or none; unless it is set, text "
        "gets those of its parser",
    )
    encoder_layers: str = setting(
        "upper",
        "the layers of an hf: encoder whose mean is a word's vector",
        choices=("upper", "all"),
    )
    train_vectors: bool = setting(False, "fine-tune pretrained word vectors, or an hf: encoder")
    encoder_learning_rate: float = setting(
        2e-5, "the learning rate of an hf: encoder that is fine-tuned"
    )
    word_width: int = setting(300, "the width of word vectors learned from scratch", least=1)
    input_dropout: float = setting(0.0, "dropout on word vectors", below=1, group=TRAINING)
    word_dropout: float = setting(
        0.0, "the share of words replaced by the unknown word", below=1, group=TRAINING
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
