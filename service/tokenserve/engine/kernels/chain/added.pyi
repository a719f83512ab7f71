from tokenserve.engine.kernels.chain.stage import Stage
from tokenserve.engine.kernels.tables.char_classes import CharClasses
from tokenserve.engine.pipeline import AddedToken

class AddedTokens(Stage):
    def __init__(self, tokens: dict[str, AddedToken], word_chars: CharClasses, places: dict[str, int]) -> None: ...
