from tokenserve.engine.kernels.tables.vocabulary import Vocabulary

class Trie:
    def __init__(self, vocabulary: Vocabulary) -> None: ...
