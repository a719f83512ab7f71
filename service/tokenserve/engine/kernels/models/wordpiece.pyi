from tokenserve.engine.kernels.models.word_encoder import WordEncoder
from tokenserve.engine.kernels.tables.trie import Trie
from tokenserve.engine.pipeline import WordPiece as WordPieceConfig

class WordPiece(WordEncoder):
    def __init__(self, model: WordPieceConfig, trie: Trie, special_ids: list[int]) -> None: ...
