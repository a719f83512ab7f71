from tokenserve.engine.kernels.chain.stage import Stage
from tokenserve.engine.kernels.tables.char_classes import CharClasses

CLASSES: dict[str, int]

class Scanner(Stage):
    def __init__(
        self,
        classes: CharClasses,
        family: str,
        max_digits: int,
        contractions: bool,
        marks_are_letters: bool,
        whole_final_space: bool,
        digits_first: bool,
        slashes: bool,
    ) -> None: ...
