"""Holds a model folder to transformers' AutoTokenizer: ids, pairs, offsets, decoding, padding and truncation."""

import json
import random
import shutil

import tokenserve

from tests.texts import FRAGMENTS, PROSE

# These classes take only words with their boxes, or a page's nodes, so plain text goes to what they have built.
NO_PLAIN_TEXT = ("LayoutLM", "LayoutXLM", "MarkupLM", "Udop", "DPRReader", "Luke", "MLuke")
FIRSTS, SECONDS = ["one two three four five " * 9, "a", "the license"], ["six", "seven eight nine ten " * 9, "a"]

SIDE_KEYS = ("padding_side", "truncation_side", "model_input_names")
LEFT_IN_FILE = {
    "truncation": {"direction": "Left", "max_length": 99, "strategy": "LongestFirst", "stride": 0},
    "padding": {"direction": "Left", "strategy": "BatchLongest", "pad_id": 1, "pad_type_id": 2, "pad_token": "a"},
}
RIGHT_IN_FILE = {key: value | {"direction": "Right"} for key, value in LEFT_IN_FILE.items()}
# Each place that can choose the sides, as what tokenizer.json has and what tokenizer_config.json has.
SIDE_SETTINGS = {
    "class": ({}, {}),
    "file-left": (LEFT_IN_FILE, {}),
    "file-right": (RIGHT_IN_FILE, {}),
    "config-left": (RIGHT_IN_FILE, {"padding_side": "left", "truncation_side": "left", "pad_token_type_id": 5}),
    "config-right": (LEFT_IN_FILE, {"padding_side": "right", "truncation_side": "right"}),
    "no-type-ids": ({}, {"model_input_names": ["input_ids", "attention_mask"]}),
    "no-mask": ({}, {"model_input_names": ["input_ids", "token_type_ids"]}),
}


def with_sides(folder, copy, setting):
    """A copy of the folder in which only one of SIDE_SETTINGS says how to pad and truncate."""
    shutil.copytree(folder, copy)
    for name, fields in zip(("tokenizer.json", "tokenizer_config.json"), SIDE_SETTINGS[setting], strict=True):
        if (path := copy / name).exists():
            stored = json.loads(path.read_text())
            kept = {key: value for key, value in stored.items() if key not in (*SIDE_KEYS, *LEFT_IN_FILE)}
            path.write_text(json.dumps(kept | fields))
    return copy


def padded_by(reference, texts, pairs, limit):
    if not type(reference).__name__.startswith(NO_PLAIN_TEXT):
        return dict(reference(texts, text_pair=pairs, padding=True, truncation=True, max_length=limit))
    padding, truncation, *_ = reference._get_padding_truncation_strategies(True, True, limit)
    reference.set_truncation_and_padding(padding, truncation, limit, 0, None, None)
    rows = reference.backend_tokenizer.encode_batch(list(zip(texts, pairs, strict=True)) if pairs else texts)
    reference.backend_tokenizer.no_padding()
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {
        name: [getattr(row, fields[name]) for row in rows] for name in fields if name in reference.model_input_names
    }


def assert_batches_agree(ours, reference):
    own_pad = {} if reference.pad_token else {"pad_id": 0}
    reference.pad_token = reference.pad_token or reference.convert_ids_to_tokens(0)
    for pairs, limit in ((None, 16), (SECONDS, 16), (SECONDS, 17)):
        expected = padded_by(reference, FIRSTS, pairs, limit)
        # Single texts get type ids only if the model would not take the same by default.
        if not pairs and not any(expected.get("token_type_ids", [[]])[0]):
            expected.pop("token_type_ids", None)
        # With offsets, the rows go through `tokenize`. Without, they go through the batch's kernels.
        for offsets in (None, "char"):
            options = {"add_special_tokens": True, "parse_special_tokens": True, "offsets": offsets}
            batch = ours.encode_batch(FIRSTS, pairs, max_tokens=limit, **options)
            found = {name: matrix.tolist() for name, matrix in batch.padded(**own_pad).items()}
            assert found == expected, ("padding and truncation", found, expected)


def encoded_by(reference, text, pair):
    if type(reference).__name__.startswith(NO_PLAIN_TEXT):
        reference.backend_tokenizer.no_truncation()
        reference.backend_tokenizer.no_padding()
        encoding = reference.backend_tokenizer.encode(text, pair)
        return encoding.ids, encoding.offsets, encoding.type_ids
    found = reference(text, text_pair=pair, return_offsets_mapping=True, return_token_type_ids=True, padding=False)
    return found["input_ids"], found["offset_mapping"], found["token_type_ids"]


def assert_agrees(folder, texts=300):
    from transformers import AutoTokenizer

    ours, reference, seeded = tokenserve.load(folder), AutoTokenizer.from_pretrained(folder), random.Random(0)
    # A class may change its special tokens when it is first called, which its `encode` does not do.
    if not type(reference).__name__.startswith(NO_PLAIN_TEXT):
        assert ours.encode("a", add_special_tokens=True).tolist() == reference.encode("a"), "the first encode"
    added = [token for token in reference.get_added_vocab() if token != "<FILL_ME>"]
    special = {token.content: id for id, token in reference.added_tokens_decoder.items() if token.special}
    assert ours.special_tokens == special, ours.special_tokens.items() ^ special.items()
    fragments = FRAGMENTS + added[:9] * 3 + added[-9:] + PROSE.split(" ") + [" "] * 20
    # Runs of one character tie in T5, and the last bit of a score decides.
    for text in [
        PROSE,
        *(char * size for char in "-.0=" for size in range(3, 30)),
        *("".join(seeded.choices(fragments, k=12)) for _ in range(texts)),
    ]:
        pair = seeded.choice([None, "And Another"])
        ids, offsets, type_ids = encoded_by(reference, text, pair)
        found = ours.tokenize(text, pair, add_special_tokens=True, parse_special_tokens=True, offsets="char")
        assert found.ids.tolist() == ids, ("ids", text, pair, ours.pieces(found.ids), ours.pieces(ids))
        assert found.offsets == offsets, ("offsets", text, found.offsets, offsets)
        assert pair is None or found.type_ids.tolist() == type_ids, ("type ids", text)
        for skip in (False, True):
            decoded, stream = (
                reference.decode(ids, skip_special_tokens=skip),
                ours.stream_decoder(skip_special_tokens=skip),
            )
            assert ours.decode(ids, skip_special_tokens=skip) == decoded, ("decoding", skip, decoded)
            assert "".join(map(stream.feed, ids)) + stream.finish() == decoded, ("streaming", skip, decoded)
    assert_batches_agree(ours, reference)
