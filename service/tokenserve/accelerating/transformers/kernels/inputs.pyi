from typing import Any

def read_inputs(
    text: object, pair: object, is_split_into_words: object
) -> tuple[list[Any], list[Any] | None, bool] | None: ...
