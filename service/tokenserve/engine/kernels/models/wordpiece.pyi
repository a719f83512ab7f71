from tokenserve.engine.kernels.models.word_encoder import WordEncoder
from tokenserve.engine.kernels.tables.vocabulary import Vocabulary

class WordPiece(WordEncoder):
    def __init__(
        self, vocabulary: Vocabulary, special_ids: list[int], unknown_id: int, prefix: bytes, max_chars: int
    ) -> None: ...
