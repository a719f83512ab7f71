from tokenserve.engine.kernels.models.bpe.merges import Merges
from tokenserve.engine.kernels.models.model import Model
from tokenserve.engine.kernels.tables.vocabulary import Vocabulary

class ByteBpe(Model):
    def __init__(
        self,
        vocabulary: Vocabulary,
        spellings: Vocabulary,
        alphabet: str,
        merges: Merges,
        special_ids: list[int],
        whole_words: bool,
    ) -> None: ...

class CharBpe(Model):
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
