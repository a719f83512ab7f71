from tokenserve.engine.kernels.models.word_encoder import WordEncoder
from tokenserve.engine.pipeline import WordPiece as WordPieceConfig

class WordPiece(WordEncoder):
    def __init__(self, model: WordPieceConfig, special_ids: list[int]) -> None: ...
