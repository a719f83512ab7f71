"""Text to ids and back: the pipeline, its stages and the three models. No I/O but its own tables.

Other packages take the compiled parts that they need from here, never from `kernels`. Their Cython takes them from
kernel_api.pxd.
"""

from tokenserve.engine.kernels.encoder import Encoder
from tokenserve.engine.kernels.models.bpe.merges import Merges
from tokenserve.engine.kernels.models.word_encoder import WordEncoder
from tokenserve.engine.kernels.offsets import convert as convert_offsets
from tokenserve.engine.kernels.tables.vocabulary import MAX_IDS, Vocabulary

__all__ = ["MAX_IDS", "Encoder", "Merges", "Vocabulary", "WordEncoder", "convert_offsets"]
