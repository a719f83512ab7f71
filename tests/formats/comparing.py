"""Holds a model folder to transformers' AutoTokenizer: ids, pairs, offsets and decoding."""

import random

import tokenserve

from tests.texts import FRAGMENTS, PROSE

# These classes take only words with their boxes, or a page's nodes, so plain text goes to what they have built.
NO_PLAIN_TEXT = ("LayoutLM", "LayoutXLM", "MarkupLM", "Udop")


def encoded_by(reference, text, pair):
    if type(reference).__name__.startswith((*NO_PLAIN_TEXT, "DPRReader", "Luke", "MLuke")):
        reference.backend_tokenizer.no_truncation()
        encoding = reference.backend_tokenizer.encode(text, pair)
        return encoding.ids, encoding.offsets, encoding.type_ids
    found = reference(text, text_pair=pair, return_offsets_mapping=True, return_token_type_ids=True, padding=False)
    return found["input_ids"], found["offset_mapping"], found["token_type_ids"]


def assert_agrees(folder, texts=300):
    from transformers import AutoTokenizer

    ours, reference, seeded = tokenserve.load(folder), AutoTokenizer.from_pretrained(folder), random.Random(0)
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
