"""Writes GGUF files with llama.cpp's own `gguf` package, laid out as its converter lays them out."""

import json

import gguf
import numpy
from gguf import TokenType

WIDTH = 32


def write(path, fields, weights=False):
    """`fields` are by their keys, less "tokenizer.ggml.". llama-server needs `weights`, and gets one random layer."""
    writer = gguf.GGUFWriter(path, "llama")
    for key, value in fields.items():
        is_whole_key = key.startswith(("tokenizer.", "general.", "llama.", "split."))
        _add(writer, key if is_whole_key else f"tokenizer.ggml.{key}", value)
    if "llama.context_length" not in fields:
        writer.add_context_length(4096)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    if weights:
        _add_weights(writer, len(fields["tokens"]))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add(writer, key, value):
    if isinstance(value, list | bytes):
        writer.add_array(key, value)
    else:
        {str: writer.add_string, bool: writer.add_bool, int: writer.add_uint32}[type(value)](key, value)


def _add_weights(writer, tokens):
    squares = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    shapes = {"token_embd": (tokens, WIDTH), **{f"blk.0.{name}": (WIDTH, WIDTH) for name in squares}}
    shapes |= dict.fromkeys(("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"), (WIDTH,))
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", numpy.random.default_rng(0).random(shape, numpy.float32))


def of_byte_level(tokenizer_json, pre):
    document = json.loads(tokenizer_json.read_bytes())
    entries = {id: (token, TokenType.NORMAL) for token, id in document["model"]["vocab"].items()}
    for token in document["added_tokens"]:
        entries[token["id"]] = (token["content"], TokenType.CONTROL if token["special"] else TokenType.USER_DEFINED)
    listed = [entries.get(id, (f"[PAD{id}]", TokenType.UNUSED)) for id in range(max(entries) + 1)]
    return {
        "model": "gpt2",
        "pre": pre,
        "tokens": [token for token, _ in listed],
        "token_type": [int(kind) for _, kind in listed],
        "merges": [merge if isinstance(merge, str) else " ".join(merge) for merge in document["model"]["merges"]],
    }
