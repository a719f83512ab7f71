"""Writes GGUF files with llama.cpp's own `gguf` package, laid out as its converter lays them out."""

import json

import gguf
import numpy
from gguf import TokenType
from tokenserve.engine.byte_level import spell

WIDTH = 32


def write(path, fields, weights=False, architecture="llama", tensors=()):
    """`fields` are by their keys, less "tokenizer.ggml.". llama-server needs `weights`, and gets one random layer.

    `tensors` are the names and numbers of rows of any others.
    """
    writer = gguf.GGUFWriter(path, architecture)
    for key, value in fields.items():
        is_whole_key = key.startswith(("tokenizer.", "general.", f"{architecture}.", "split."))
        _add(writer, key if is_whole_key else f"tokenizer.ggml.{key}", value)
    if f"{architecture}.context_length" not in fields:
        writer.add_context_length(4096)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    if weights:
        _add_weights(writer, len(fields["tokens"]))
    for name, rows in dict(tensors).items():
        writer.add_tensor(name, numpy.zeros((rows, WIDTH), numpy.float32))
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


def of_sentencepiece(model_file):
    # It needs a later protobuf than the one that `make lowest` installs.
    from sentencepiece import sentencepiece_model_pb2

    proto = sentencepiece_model_pb2.ModelProto.FromString(model_file.read_bytes())
    fields = {
        "model": "t5" if proto.trainer_spec.model_type == proto.trainer_spec.UNIGRAM else "llama",
        "tokens": [piece.piece for piece in proto.pieces],
        "scores": [piece.score for piece in proto.pieces],
        "token_type": [piece.type for piece in proto.pieces],
        "add_space_prefix": proto.normalizer_spec.add_dummy_prefix,
        "remove_extra_whitespaces": proto.normalizer_spec.remove_extra_whitespaces,
    }
    charsmap = proto.normalizer_spec.precompiled_charsmap
    return fields | {"precompiled_charsmap": charsmap} if charsmap else fields


def of_gemma(tokenizer_json, kind):
    """As the kind `llama`, which Gemma 3 has, or `gemma4`. An added token that is not special has real spaces."""
    fields = of_byte_level(tokenizer_json, "default") | {"model": kind, "add_space_prefix": False}
    fields |= {"bos_token_id": 2, "eos_token_id": 1, "unknown_token_id": 3}
    for id, token in enumerate(fields["tokens"]):
        if token.startswith("<0x") and len(token) == 6:
            fields["token_type"][id] = int(TokenType.BYTE)
        elif fields["token_type"][id] == TokenType.USER_DEFINED and kind == "llama":
            fields["tokens"][id] = token.replace("▁", " ")
    if kind == "llama":
        del fields["merges"]
    return fields | {"scores": [-float(id) for id in range(len(fields["tokens"]))]}


def of_wordpiece(vocab_txt):
    tokens = vocab_txt.read_text().split("\n")[:-1]
    is_control = [token[0] + token[-1] == "[]" and len(token) > 2 for token in tokens]
    marked = [token[2:] if token.startswith("##") else f"▁{token}" for token in tokens]
    return {
        "model": "bert",
        "tokens": [
            token if control else other for token, other, control in zip(tokens, marked, is_control, strict=True)
        ],
        "token_type": [int(TokenType.CONTROL if control else TokenType.NORMAL) for control in is_control],
    }


def of_ranks(ranks, special_tokens, pre):
    """A rank file has no merges, so each way to make a token from two others is listed, as converters list them."""
    spelled = {rank: spell(token) for token, rank in ranks.items()}
    merges = [
        (rank, ranks[token[:cut]], ranks[token[cut:]])
        for token, rank in ranks.items()
        for cut in range(1, len(token))
        if token[:cut] in ranks and token[cut:] in ranks
    ]
    return {
        "model": "gpt2",
        "pre": pre,
        "tokens": [*(spelled[rank] for rank in sorted(spelled)), *special_tokens],
        "token_type": [int(TokenType.NORMAL)] * len(ranks) + [int(TokenType.CONTROL)] * len(special_tokens),
        "merges": [f"{spelled[left]} {spelled[right]}" for _, left, right in sorted(merges)],
        "bos_token_id": len(ranks),
    }
