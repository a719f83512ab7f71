from tokenserve.engine.kernels.stage import Stage
from tokenserve.engine.kernels.tables import CharClasses
from tokenserve.engine.pipeline import AddedToken

class AddedTokens(Stage):
    def __init__(self, tokens: dict[str, AddedToken], word_chars: CharClasses) -> None: ...
