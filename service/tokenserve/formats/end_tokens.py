"""Which tokens start and end a text, for a vocabulary that comes with no config to name them."""

from tokenserve.engine.pipeline import Pipeline
from tokenserve.engine.post_processor import TokenSlot
from tokenserve.formats.model_files import ModelFiles

# Spellings that have the same role in every model that has them. Llama 3's and Qwen's ends are not here, because
# their base models and their chat models end a text with different tokens.
END_TOKENS = {
    "bos_token": ("<s>", "<bos>", "<|begin_of_text|>", "<｜begin▁of▁sentence｜>"),
    "eos_token": ("</s>", "<eos>", "<｜end▁of▁sentence｜>"),
}
# In a rank file: the end that gpt-oss names in its config, or else what tiktoken calls eot_token.
RANK_FILE_ENDS = ("<|return|>", "<|endoftext|>")


def added_end_ids(pipeline: Pipeline) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The BOS, if add_special_tokens gives a text one, and likewise the EOS."""
    slots = pipeline.post_processor.single
    before, after = ((slot.id,) if isinstance(slot, TokenSlot) else () for slot in (slots[0], slots[-1]))
    return before, after


def end_tokens_of(pipeline: Pipeline) -> dict[str, str]:
    """Those of bos_token and eos_token that can be told: by what is put around a text, or else by their spelling."""
    spellings = {token.id: token.content for token in pipeline.added_tokens}
    found = {}
    for (role, usual), added in zip(END_TOKENS.items(), added_end_ids(pipeline), strict=True):
        candidates = [spelling for spelling in spellings.values() if spelling in usual]
        if added and added[0] in spellings:
            found[role] = spellings[added[0]]
        elif len(candidates) == 1:
            found[role] = candidates[0]
    return found


def end_tokens_named_by(files: ModelFiles) -> dict[str, str]:
    """Those of bos_token and eos_token that the model's config names or, if it has no config, that can be told."""
    if files.config:
        return {role: token for role in END_TOKENS if isinstance(token := files.config.get(role), str)}
    found = end_tokens_of(files.pipeline)
    if files.file_format == "tiktoken":
        spellings = {token.content for token in files.pipeline.added_tokens}
        if end := next((end for end in RANK_FILE_ENDS if end in spellings), None):
            found.setdefault("eos_token", end)
    return found
