"""Ollama's converter wrote wrong metadata into many of its models, and Ollama mends that each time it loads one.

These are the repairs in its llama/compat/llama-ollama-compat.cpp that change ids or decoded text.
"""

import base64
import re
from array import array
from collections.abc import Callable
from typing import NamedTuple

from tokenserve.base.fields import Json
from tokenserve.formats.gguf.header import Header
from tokenserve.formats.sentencepiece_proto import BYTE, NORMAL

KIND, PRE, EOS = "tokenizer.ggml.model", "tokenizer.ggml.pre", "tokenizer.ggml.eos_token_id"
TOKENS, SCORES, TYPES = "tokenizer.ggml.tokens", "tokenizer.ggml.scores", "tokenizer.ggml.token_type"
CHARSMAP = "tokenizer.ggml.precompiled_charsmap"
# llama.cpp keeps the weights for images and sound in a second file, and refuses a model that has them itself.
MEDIA_TENSORS = ("v.", "mm.", "a.", "model.vision_tower.")
MISTRAL_KEYS = ("mistral3.rope.scaling.beta_fast", "mistral3.rope.scaling.mscale_all_dim", "mistral3.rope.scaling_beta")
END_OF_TEXT, START_OF_HEADER, END_OF_TURN = 128001, 128006, 128009  # In Llama 3.


def _has_media(header: Header) -> bool:
    return any(name.startswith(MEDIA_TENSORS) for name in header.tensors)


class Repair(NamedTuple):
    changes: Callable[[Header], Json]
    # Whether llama.cpp refuses a file that needs the changes. If it loads it, it loads it without them.
    only_ollama_loads: Callable[[Header], bool] = lambda header: True


def _has_no_pre(header: Header) -> bool:
    return header.text(PRE) in ("", "default")


def _rows(header: Header, tensor: str) -> int | None:
    shape = header.tensors.get(tensor)
    return None if shape is None else (*shape, 1, 1)[1]


def _first_tokens(header: Header, count: int | None) -> Json:
    lists = {TOKENS: header.require(TOKENS, list), SCORES: header.get(SCORES, array), TYPES: header.get(TYPES, array)}
    return {key: each[:count] for key, each in lists.items() if each and count is not None and len(each) > count}


def _gemma_3(header: Header) -> Json:
    """It lists tokens for images that have no embedding. EmbeddingGemma, with its dense layers, is left as it is."""
    return {} if "dense.0.weight" in header.tensors else _first_tokens(header, _rows(header, "token_embd.weight"))


def _gemma_3n(header: Header) -> Json:
    count = _rows(header, "per_layer_token_embd.weight")
    if count is None or _rows(header, "token_embd.weight") in (None, count):
        return {}
    changes = {KIND: b"llama", **_first_tokens(header, count)}
    if (types := header.get(TYPES, array)) is not None:
        changes[TYPES] = array("i", map(_gemma_3n_type, header.require(TOKENS, list)[:count], types))
    return changes


def _gemma_3n_type(token: bytes, given: int) -> int:
    return BYTE if re.fullmatch(b"<0x..>", token) else NORMAL if token.startswith(b"<unused") else given


def _gemma_4(header: Header) -> Json:
    return {KIND: b"gemma4"} if header.text(KIND) == "llama" else {}


def _lfm_2(header: Header) -> Json:
    is_ollamas = "output_norm.weight" in header.tensors and "token_embd_norm.weight" not in header.tensors
    return {PRE: b"lfm2"} if is_ollamas else {}


def _llama_3(header: Header) -> Json:
    tokens, template = header.get(TOKENS, list) or [], header.text("tokenizer.chat_template")
    if len(tokens) <= END_OF_TURN or tokens[END_OF_TURN] != b"<|eot_id|>":
        return {}
    if tokens[START_OF_HEADER] != b"<|start_header_id|>" and not re.search(r"<\|(start_header|eot)_id\|>", template):
        return {}
    changes: Json = {PRE: b"llama-bpe"} if _has_no_pre(header) else {}
    eos = header.get(EOS, int)
    return changes | {EOS: END_OF_TURN} if eos == END_OF_TEXT or (changes and eos is None) else changes


def _mistral_3(header: Header) -> Json:
    is_ollamas = _has_no_pre(header) and (any(key in header for key in MISTRAL_KEYS) or _has_media(header))
    return {PRE: b"tekken"} if is_ollamas else {}


def _arctic_embed_2(header: Header) -> Json:
    """Its normalizer's rules are stored as a list of the characters of their base64."""
    if header.text(KIND) != "t5" or not header.has(CHARSMAP, list):
        return {}
    return {CHARSMAP: array("B", base64.b64decode(b"".join(header.require(CHARSMAP, list)) + b"=="))}


# By the file's general.architecture.
REPAIRS = {
    "bert": Repair(_arctic_embed_2),
    "gemma3": Repair(_gemma_3),
    "gemma3n": Repair(_gemma_3n),
    "gemma4": Repair(_gemma_4, _has_media),
    "glm4moelite": Repair(lambda header: {PRE: b"glm4"}),
    "glmocr": Repair(lambda header: {PRE: b"chatglm-bpe"} if PRE in header else {}),
    "gptoss": Repair(lambda header: {PRE: b"gpt-4o"}),
    "lfm2": Repair(_lfm_2),
    "llama": Repair(_llama_3, lambda header: False),
    "mistral3": Repair(_mistral_3, _has_media),
}


def repairs_for(header: Header, is_in_store: bool) -> Json:
    """The fields that Ollama changes. Outside its store, there are none unless only Ollama can load the file."""
    repair = REPAIRS.get(header.text("general.architecture"))
    changes = repair.changes(header) if repair else {}
    return changes if repair and changes and (is_in_store or repair.only_ollama_loads(header)) else {}
