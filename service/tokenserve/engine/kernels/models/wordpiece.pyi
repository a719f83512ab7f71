from tokenserve.engine.kernels.models.model import Model
from tokenserve.engine.kernels.tables.vocabulary import Vocabulary

class WordPiece(Model):
    def __init__(
        self, vocabulary: Vocabulary, special_ids: list[int], unknown_id: int, prefix: bytes, max_chars: int
    ) -> None: ...
