# The public names. `lazy_loader` reads this file, and imports each when it is first used.
from .backbone import Backbone as Backbone
from .encoders.cell_encoder import CellEncoder as CellEncoder
from .encoders.tag_hyper import TagHyperTreeLSTM as TagHyperTreeLSTM
from .heads import Classifier as Classifier
from .heads import Matcher as Matcher
from .readout import Readout as Readout
from .word_embedding import WordEmbedding as WordEmbedding
