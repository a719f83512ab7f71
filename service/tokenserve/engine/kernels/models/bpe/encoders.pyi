from tokenserve.engine.kernels.models.word_encoder import WordEncoder
from tokenserve.engine.pipeline import Bpe

class ByteBpe(WordEncoder):
    def __init__(self, model: Bpe, special_ids: list[int]) -> None: ...

class CharBpe(WordEncoder):
    def __init__(self, model: Bpe, special_ids: list[int]) -> None: ...
