from tokenserve.engine.kernels.models.word_encoder import WordEncoder
from tokenserve.engine.kernels.tables.trie import Trie
from tokenserve.engine.pipeline import Unigram as UnigramConfig

class Unigram(WordEncoder):
    def __init__(self, model: UnigramConfig, trie: Trie, special_ids: list[int]) -> None: ...
