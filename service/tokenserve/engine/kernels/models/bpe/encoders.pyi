from tokenserve.engine.kernels.models.bpe.merges import Merges
from tokenserve.engine.kernels.models.word_encoder import WordEncoder
from tokenserve.engine.kernels.tables.vocabulary import Vocabulary

class ByteBpe(WordEncoder):
    def __init__(
        self,
        vocabulary: Vocabulary,
        spellings: Vocabulary,
        alphabet: str,
        merges: Merges,
        special_ids: list[int],
        whole_words: bool,
    ) -> None: ...

class CharBpe(WordEncoder):
    def __init__(
        self,
        vocabulary: Vocabulary,
        merges: Merges,
        special_ids: list[int],
        whole_words: bool,
        unknown_id: int | None,
        fuse_unknown: bool,
        byte_fallback: bool,
        prefix: bytes,
        suffix: bytes,
    ) -> None: ...
