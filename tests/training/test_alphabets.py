"""A corpus with more different characters than the vocabulary has room for. sentencepiece is the reference."""

import io
import json
import random

import pytest
import sentencepiece
import tokenizers
import tokenserve
from tokenserve.errors import InvalidSettings
from tokenserve.training.corpus import TrainingWarning

COMMON, RARE = ([chr(0xA000 + code) for code in codes] for codes in (range(40), range(40, 340)))
_seeded = random.Random(0)
WORDS = ["".join(_seeded.choices(COMMON, k=4)) for _ in range(300)]
# The rare characters make up a little less than the 0.05% that sentencepiece leaves out.
LINES = [" ".join(_seeded.choices(WORDS, k=40)) for _ in range(3005)] + [WORDS[0] + char + WORDS[1] for char in RARE]
SIZE = 550


def characters(pieces):
    return {piece for piece in pieces if len(piece) == 1}


@pytest.mark.parametrize("options", [{"algorithm": "bpe", "style": "sentencepiece"}, {"algorithm": "unigram"}], ids=str)
def test_the_rarest_characters_are_left_to_the_bytes(options):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LINES),
        model_writer=(model := io.BytesIO()),
        model_type=options["algorithm"],
        vocab_size=SIZE,
        byte_fallback=True,
        minloglevel=2,
        num_threads=1,
    )
    reference = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    trained = tokenserve.train(texts=LINES, vocab_size=SIZE, byte_fallback=True, **options)
    saved = tokenizers.Tokenizer.from_str(trained.json.decode())
    assert characters(saved.get_vocab()) == characters(reference.id_to_piece(list(range(SIZE))))
    assert saved.get_vocab_size() == SIZE
    for line in LINES[-5:]:
        assert trained.tokenizer.encode(line).tolist() == saved.encode(line).ids
        assert saved.decode(saved.encode(line).ids) == line
    assert sum(map(trained.tokenizer.count, LINES)) < 1.05 * sum(map(len, reference.encode(LINES)))


@pytest.mark.parametrize(
    "options",
    [{"algorithm": "bpe", "style": "characters"}, {"algorithm": "unigram"}, {"algorithm": "wordpiece"}],
    ids=str,
)
def test_without_bytes_they_are_unknown_and_a_warning_says_so(options):
    with pytest.warns(TrainingWarning, match="rarest characters"):
        trained = tokenserve.train(texts=LINES, vocab_size=300, **options)
    saved = tokenizers.Tokenizer.from_str(trained.json.decode())
    assert (set(COMMON) <= set(saved.get_vocab()), saved.get_vocab_size()) == (True, 300)
    assert trained.tokenizer.encode(LINES[-1]).tolist() == saved.encode(LINES[-1], add_special_tokens=False).ids


def test_common_characters_are_left_to_bytes_but_never_to_the_unknown_token():
    text = "".join(RARE) * 3 + " " + WORDS[0] * 50
    trained = tokenserve.train(texts=text, algorithm="bpe", style="sentencepiece", vocab_size=300)
    assert trained.tokenizer.decode(trained.tokenizer.encode(text)) == text
    assert json.loads(trained.json)["model"]["merges"]
    with pytest.raises(InvalidSettings, match="byte_fallback"):
        tokenserve.train(texts=text, algorithm="unigram", vocab_size=300)
