"""A subset of allowed special tokens, ids as a list, looking tokens and roles up, and sharing a model's tables."""

import random
from dataclasses import replace

import numpy
import pytest
import tiktoken
import tokenizers
from tokenserve.engine import Merges, Vocabulary
from tokenserve.engine.compiled import CompiledPipeline
from tokenserve.engine.pipeline import AddedToken, Bpe, Pipeline
from tokenserve.engine.post_processor import surrounding
from tokenserve.engine.preprocessing import Lowercase, Regex, Split
from tokenserve.engine.tokenizer import Tokenizer

from tests.references import data_path, hub_file, loaded, openai
from tests.texts import PROSE

BYTES = [bytes([byte]) for byte in range(256)]
PATTERN = r"\w+|\W"


def over_bytes(special):
    vocabulary = Vocabulary(BYTES)
    model = Bpe(vocabulary, Merges.ranked(vocabulary, range(256)), raw_bytes=True)
    added = tuple(AddedToken(spelling, id) for spelling, id in special.items())
    return Tokenizer(Pipeline(model, added, splitters=(Split(Regex(PATTERN, "rust")),)))


@pytest.mark.parametrize("seed", range(25))
def test_a_subset_is_tiktokens_where_tokens_overlap(seed):
    seeded = random.Random(seed)
    spellings = sorted({"".join(seeded.choices("<aé", k=seeded.randint(1, 4))) for _ in range(6)})
    special = {spelling: id for id, spelling in enumerate(spellings, 300)}
    ranks = {token: id for id, token in enumerate(BYTES)}
    reference = tiktoken.Encoding("x", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens=special)
    # The order of a hash map decides whether tiktoken ever finds a token that starts with another. We always do.
    ours = over_bytes(
        {text: id for text, id in special.items() if reference.encode(text, allowed_special="all") == [id]}
    )
    for _ in range(30):
        allowed = {"absent", *seeded.sample(spellings, seeded.randint(0, len(spellings)))}
        texts = ["".join(seeded.choices([*"<aé ", *spellings], k=8)) for _ in range(2)]
        expected = [reference.encode(text, allowed_special=allowed, disallowed_special=()) for text in texts]
        assert [ours.compiled.encoder.encode_list(text, allowed) for text in texts] == expected
        assert ours.encode_batch(texts, parse_special_tokens=list(allowed)).tolist() == expected


def test_two_spellings_of_one_id_are_told_apart():
    """o200k_harmony has such a pair."""
    ours = over_bytes({"<a": 300, "<b": 300})
    assert ours.encode("<a<b", parse_special_tokens={"<a"}).tolist() == [300, *b"<b"]
    assert ours.encode("<a<b", parse_special_tokens={"<b"}).tolist() == [*b"<a", 300]


def test_every_method_takes_a_subset():
    model, text, options = loaded("smollm2"), "<|im_start|><|im_end|>", {"parse_special_tokens": ("<|im_end|>",)}
    expected = [*model.encode("<|im_start|>"), model.special_tokens["<|im_end|>"]]
    assert model.encode(text, **options).tolist() == model.tokenize(text, **options).ids.tolist() == expected
    assert [id for word in model.explain(text, **options) for id in word.ids] == expected
    (chunk,) = model.chunks(text, 99, **options)
    counts = (
        model.count(text, **options),
        *model.count_batch([text], **options),
        model.truncate(text, 99, **options).count,
    )
    assert {*counts, chunk.count} == {len(expected)}


def test_the_model_spells_no_special_token_outside_the_subset():
    model = loaded("t5-small")
    assert model.encode("a</s>", parse_special_tokens={"<pad>"}) == model.encode("a</s>")
    assert model.eos_id not in model.encode("a</s>")


def test_the_forms_of_the_switch():
    model, text = loaded("gpt2"), "<|endoftext|>"
    for on in ("all", 1, numpy.True_, {text: 1}.keys()):
        assert model.count(text, parse_special_tokens=on) == 1
    for off in (None, 0, numpy.False_, [], {"other"}):
        assert model.count(text, parse_special_tokens=off) == 7
    for wrong in (text, iter([text]), [50256]):
        with pytest.raises(TypeError, match="collection of spellings"):
            model.count(text, parse_special_tokens=wrong)


def test_a_list_has_ids_of_any_size():
    encoder = over_bytes({"<a>": 524_287, "<b>": 524_288}).compiled.encoder
    for _ in range(2):
        assert encoder.encode_list("<a>x<b>", True) == [524_287, 120, 524_288]
    assert encoder.encode_list("") == []


@pytest.mark.parametrize("name", ["bert-base-uncased", "roberta-base", "t5-small"])
def test_token_to_id(name):
    reference, model = tokenizers.Tokenizer.from_file(str(hub_file(name))), loaded(hub_file(name))
    for piece in [*sorted(reference.get_vocab())[::7], *model.special_tokens, "", " the", "no such token"]:
        assert model.token_to_id(piece) == reference.token_to_id(piece)
    assert model.token_to_id("\ud800") is None


def test_a_rank_file_has_gpt2s_spellings_and_tiktokens_end():
    data_path()
    model, reference = loaded("r50k_base"), tokenizers.Tokenizer.from_file(str(hub_file("gpt2")))
    for piece in [*sorted(reference.get_vocab())[::7], " the", "中"]:
        assert model.token_to_id(piece) == reference.token_to_id(piece)
    assert (model.bos_id, model.eos_id, model.pad_id) == (None, openai("r50k_base").library.eot_token, None)


@pytest.mark.parametrize("name", ["gpt2", "bert-base-uncased", "t5-small", "smollm2"])
def test_roles_are_those_of_transformers(name):
    from transformers import AutoTokenizer

    model = loaded(name)
    reference = AutoTokenizer.from_pretrained(model.loaded.info.files.file.parent)
    expected = reference.bos_token_id, reference.eos_token_id, reference.pad_token_id
    assert (model.bos_id, model.eos_id, model.pad_id) == expected


def test_a_changed_pipeline_shares_what_it_can():
    old = loaded("gpt2").compiled
    text, added = "Hello<new> the " + PROSE, old.pipeline.added_tokens
    changes = [
        ({"post_processor": surrounding([7])}, True, True),
        ({"normalizers": (Lowercase(),)}, True, False),
        ({"added_tokens": (*added, AddedToken("<new>", 50257, special=False))}, True, False),
        ({"added_tokens": (*added, AddedToken("Hello", 15496))}, False, False),
        ({"splitters": ()}, False, False),
    ]
    for change, shares_model, shares_encoder in changes:
        new = CompiledPipeline(replace(old.pipeline, **change), like=old)
        assert (new._model_stage is old._model_stage, new.encoder is old.encoder) == (shares_model, shares_encoder)
        assert "decoding" not in vars(new)
        ids = [Tokenizer(each).encode(text, add_special_tokens=True) for each in (new, new.pipeline, old)]
        assert ids[0] == ids[1] != ids[2]
