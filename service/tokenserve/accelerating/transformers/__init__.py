"""The adapter for transformers. This module works under any version, and imports the others only under a tested one.

`patches` puts `calls.encode_plus` in the place of transformers' own. That runs on a `snapshot` of the Rust backend,
which `tracking` keeps up to date with what `changes` notices. `results` answers what is later asked of a result.
"""

from typing import Any

from transformers.tokenization_utils_base import PreTrainedTokenizerBase

from tokenserve.accelerating.versions import why_untested


def is_its_tokenizer(tokenizer: object) -> bool:
    return isinstance(tokenizer, PreTrainedTokenizerBase)


def accelerate_one(tokenizer: Any) -> None:
    if not _why_untested():
        from tokenserve.accelerating.transformers import patches

        patches.accelerate_one(tokenizer)


def accelerate_all() -> None:
    if not _why_untested():
        from tokenserve.accelerating.transformers import patches

        patches.accelerate_all()


def why_not(tokenizer: Any) -> str | None:
    if reason := _why_untested():
        return reason
    from tokenserve.accelerating.transformers import patches

    return patches.why_not(tokenizer)


def _why_untested() -> str | None:
    return why_untested("transformers", "tokenizers")
