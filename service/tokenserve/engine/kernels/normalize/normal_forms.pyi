from tokenserve.engine.kernels.chain.stage import Stage

class NormalForm(Stage):
    def __init__(
        self, decomposed: dict[str, str], combining_class: dict[str, int], composed: dict[str, str]
    ) -> None: ...
