"""llama.cpp takes a template's BOS or EOS off the prompt if tokenizing is going to add one."""

from tokenserve.engine.post_processor import TokenSlot
from tokenserve.formats.model_files import ModelFiles


def added_ids(files: ModelFiles) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The BOS, if a text gets one, and likewise the EOS."""
    slots = files.pipeline.template.single
    before, after = ((slot.id,) if isinstance(slot, TokenSlot) else () for slot in (slots[0], slots[-1]))
    return before, after
