"""What Python users meet first: the types of their own data, and the docstrings."""

import inspect
from functools import cached_property

import numpy
import pytest
import tokenizers
import tokenserve
from tokenserve import errors

from tests.references import hub_file, loaded
from tests.texts import PROSE
from tests.thinker import model_folder

TEXT = "one two three\0"
INTEGERS = [numpy.int64, numpy.uint8]


def test_numpys_strings():
    reference, model = tokenizers.Tokenizer.from_file(str(hub_file("gpt2"))), tokenserve.load(numpy.str_("gpt2"))
    text, expected = numpy.str_(TEXT), reference.encode(TEXT)
    assert (model.encode(text).tolist(), model.count(text)) == (expected.ids, len(expected))
    assert model.tokenize(text, offsets=numpy.str_("char")).offsets == expected.offsets
    assert model.tokenize(text, text).ids.tolist() == reference.encode(TEXT, TEXT).ids
    assert model.truncate(text, 1, keep=numpy.str_("start")).text == "one"
    assert "".join(chunk.text for chunk in model.chunks(text, 2)) == TEXT
    assert [id for word in model.explain(text) for id in word.ids] == expected.ids
    assert tokenserve.estimate(text, model=numpy.str_("gpt2")).input_tokens == len(expected)
    with pytest.raises(TypeError, match="text must be a str, not bytes"):
        model.encode(b"one")


@pytest.mark.parametrize("integer", INTEGERS)
def test_numpys_integers(integer):
    model, unigram = loaded("gpt2"), loaded("t5-small")
    assert model.decode(numpy.array([64, 65], integer), max_bytes=integer(9)) == "ab"
    assert (model.stream_decoder().feed(integer(64)), model.token_bytes(integer(64))) == ("a", b"a")
    assert model.tokenize(PROSE * 9, offsets="char", max_tokens=integer(200)) == model.tokenize(
        PROSE * 9, offsets="char", max_tokens=200
    )
    assert model.truncate(PROSE * 9, integer(254)) == model.truncate(PROSE * 9, 254)
    assert list(model.chunks(PROSE * 9, integer(99), overlap=integer(9))) == list(
        model.chunks(PROSE * 9, 99, overlap=9)
    )
    samples = [tokenserve.Sample(alpha=0.1, nbest=kind(8), seed=kind(7)) for kind in (integer, int)]
    assert unigram.tokenize(PROSE, PROSE, sample=samples[0]) == unigram.tokenize(PROSE, PROSE, sample=samples[1])
    assert len(unigram.explain("unhappy", nbest=integer(3))[0].splits) == 3
    assert (
        tokenserve.estimate("a b", model="gpt2", cached_tokens=integer(1), output_tokens=integer(5)).input_tokens == 2
    )


def test_a_chat_as_it_comes_out_of_a_data_frame(tmp_path):
    messages = numpy.array([{"role": numpy.str_("user"), "content": numpy.str_("Hi")}], dtype=object)
    tools = [{"function": {"name": "f", "parameters": {"maximum": numpy.int64(3), "enum": numpy.array(["a"])}}}]
    prompt = loaded(model_folder(tmp_path / "thinker")).render_chat(messages, tools, add_generation_prompt=numpy.False_)
    assert '"parameters": {"maximum": 3, "enum": ["a"]}' in prompt
    assert prompt.endswith("user\nHi<|im_end|>\n")


def test_training_on_an_array():
    options = {"algorithm": numpy.str_("bpe"), "vocab_size": numpy.int64(300), "special_tokens": numpy.array(["<s>"])}
    trained = tokenserve.train(texts=numpy.array([PROSE]), **options)
    assert trained.json == tokenserve.train(texts=[PROSE], algorithm="bpe", vocab_size=300, special_tokens=["<s>"]).json


def public_things():
    estimate, trained = (
        tokenserve.estimate("a", model="gpt2"),
        tokenserve.train(texts="a", algorithm="bpe", vocab_size=256),
    )
    results = (estimate.cost, estimate.context, estimate.breakdown, trained, trained.report)
    named = [getattr(tokenserve, name) for name in tokenserve.__all__ if name != "__version__"]
    raised = [kind for kind in vars(errors).values() if inspect.isclass(kind) and issubclass(kind, Exception)]
    for thing in (*named, *raised, *map(type, results)):
        yield thing.__name__, thing
        for name, member in vars(thing).items():
            if not name.startswith("_") and (
                inspect.isroutine(member) or isinstance(member, property | cached_property)
            ):
                yield f"{thing.__name__}.{name}", member


def test_a_model_shows_only_what_users_need():
    """All that the server needs is behind `loaded`, or behind `compiled` for a tokenizer that has no files."""
    for_texts = "encode count tokenize decode truncate chunks explain pieces token_to_id token_bytes stream_decoder"
    for_batches, for_chats = "encode_batch count_batch decode_batch", "render_chat encode_chat count_chat truncate_chat"
    for_chats += " tokenize_chat encode_chat_batch count_chat_batch"
    facts = "name vocabulary fingerprint algorithm vocab_size special_tokens truncation_side takes_chats"
    limits, roles = "max_model_len max_model_len_source", "bos_id eos_id pad_id"
    expected = f"{for_texts} {for_batches} {for_chats} {facts} {limits} {roles} takes_images loaded compiled".split()
    assert {name for name in dir(loaded("gpt2")) if not name.startswith("_")} == set(expected)


def test_everything_public_has_a_docstring():
    # A dataclass without one is given its signature.
    assert [name for name, thing in public_things() if (thing.__doc__ or f"{name}(").startswith(f"{name}(")] == []
