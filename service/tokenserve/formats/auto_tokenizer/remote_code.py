"""Tokenizers whose code is in the model's folder. It is never run, so a folder loads only if we know what it does."""

from tokenserve.base.fields import Json, object_in
from tokenserve.errors import UnsupportedVocabulary, excerpt
from tokenserve.formats.model_files import FOLLOW_TRANSFORMERS

# For each class that we have read, its defaults. Each of these is transformers' class of the same name, except that
# it appends the end token if add_eos_token is set, even where there is a tokenizer.json.
KNOWN_CLASSES: dict[str, Json] = {
    "tokenization_qwen.Qwen2TokenizerFast": {"padding_side": "left"},  # gte-Qwen2, and the models made from it
}
# TEI tells gte-Qwen2 by its config.json instead, and has this token written into its code.
TEI_MODEL = ("qwen2", "modeling_qwen.Qwen2Model")
TEI_END_TOKEN = (151_643, "<|endoftext|>")


def remote_class(tokenizer_config: Json) -> str | None:
    """The class that AutoTokenizer would import, which is the fast one if there are two.

    >>> remote_class({"auto_map": {"AutoTokenizer": ["code.Slow", "maker/model--code.Fast"]}})
    'code.Fast'
    """
    auto_map = tokenizer_config.get("auto_map")
    named = auto_map.get("AutoTokenizer") if isinstance(auto_map, dict) else auto_map
    names = [str(name) for name in (named if isinstance(named, list) else [named]) if name]
    return names[-1].rpartition("--")[2] if names else None


def check_known(name: str) -> None:
    if name not in KNOWN_CLASSES:
        cause = f"its tokenizer is {excerpt(name)}, code of the model's own that tokenserve does not run"
        raise UnsupportedVocabulary(cause, remedy=FOLLOW_TRANSFORMERS)


def tei_end_token(model_config: Json) -> tuple[int, str] | None:
    found = (model_config.get("model_type"), object_in(model_config.get("auto_map")).get("AutoModel"))
    return TEI_END_TOKEN if found == TEI_MODEL else None
