"""A trained folder is complete: transformers and tokenserve read the same tokens, roles and template from it."""

import json

import pytest
import tokenserve
from tokenserve.errors import InvalidSettings
from tokenserve.training.corpus import TrainingWarning

from tests.formats.comparing import assert_agrees
from tests.servers import run
from tests.texts import PROSE

pytestmark = pytest.mark.slow_under_sanitizers

CORPUS = PROSE * 3 + "".join(f"{word:<12}{number:>8}\n" for number, word in enumerate(PROSE.split() * 3))
KINDS = [
    {"algorithm": "bpe", "vocab_size": 280},
    {"algorithm": "bpe", "style": "characters", "vocab_size": 90},
    {"algorithm": "bpe", "style": "sentencepiece", "vocab_size": 340},
    {"algorithm": "bpe", "style": "sentencepiece", "whitespace_pieces": True, "vocab_size": 340},
    {"algorithm": "wordpiece", "vocab_size": 120},
    {"algorithm": "unigram", "vocab_size": 80},
    {"algorithm": "unigram", "whitespace_pieces": True, "byte_fallback": True, "vocab_size": 340},
]
BYTES, WORDPIECE, UNIGRAM = KINDS[0], KINDS[4], KINDS[5]
TEMPLATE = "{{ bos_token }}{% for m in messages %}<|turn|>{{ m.role }}: {{ m.content }}{{ eos_token }}\r\n{% endfor %}"
NAMED = {"bos_token": "<|go|>", "eos_token": "<|stop|>", "pad_token": "<|fill|>"}
CHAT = [{"role": "user", "content": "Hello  there"}]
TRAIN = ("train", "--algorithm=bpe", "--vocab-size=280")


def reference_for(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


def assert_same_roles(folder):
    config = tokenserve.load(folder).loaded.info.files.config
    assert {key: config[key] for key in config if key.endswith("_token")} == reference_for(folder).special_tokens_map


def never_read():
    raise AssertionError("training began")
    yield


@pytest.fixture
def template(tmp_path):
    (path := tmp_path / "chat.jinja").write_bytes(TEMPLATE.encode())
    return path


@pytest.mark.parametrize("options", [BYTES | {"special_tokens": ["<|end|>"]}, *KINDS[1:]], ids=str)
def test_transformers_pads_with_no_token_named(tmp_path, options):
    trained = tokenserve.train(texts=CORPUS, output=tmp_path, **options)
    reference, texts = reference_for(tmp_path), ["a ÿĀ", PROSE]
    batch = reference(texts, padding=True)
    short, long = (trained.tokenizer.encode(text, add_special_tokens=True).tolist() for text in texts)
    assert batch["input_ids"] == [short + [reference.pad_token_id] * (len(long) - len(short)), long]
    assert sum(batch["attention_mask"][0]) == len(short)
    assert len(reference) == tokenserve.load(tmp_path).vocab_size == options["vocab_size"] + (options == BYTES)
    assert_same_roles(tmp_path)
    assert_agrees(tmp_path, texts=20)


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_named_tokens_and_the_template_reach_both_libraries(tmp_path, template, options):
    tokenserve.train(
        texts=CORPUS, special_tokens=["<|turn|>"], chat_template=template, output=tmp_path, **NAMED, **options
    )
    ours, reference = tokenserve.load(tmp_path), reference_for(tmp_path)
    assert reference.special_tokens_map.items() >= NAMED.items()
    assert "<|turn|>" in reference.all_special_tokens
    assert len(reference) == options["vocab_size"]
    assert ours.render_chat(CHAT) == "<|go|><|turn|>user: Hello  there<|stop|>\n"
    assert ours.encode_chat(CHAT).tolist() == reference.apply_chat_template(CHAT)["input_ids"]
    assert_same_roles(tmp_path)


@pytest.mark.parametrize(
    ("options", "pad_token"),
    [
        (WORDPIECE | {"special_tokens": ["<pad>"]}, "[PAD]"),
        (UNIGRAM | {"special_tokens": ["</s>", "<pad>"]}, "<pad>"),
        (UNIGRAM | {"special_tokens": ["</s>"]}, "<unk>"),
        (BYTES | {"special_tokens": ["<s>", "</s>"]}, "</s>"),
        (BYTES | {"special_tokens": ["<a>", "<b>"]}, "<a>"),
        (BYTES, None),
    ],
)
def test_the_pad_token_that_is_chosen(options, pad_token):
    assert tokenserve.train(texts=CORPUS, **options).config.get("pad_token") == pad_token


@pytest.mark.parametrize("options", [options for options in KINDS if "whitespace_pieces" in options], ids=str)
def test_whitespace_pieces_learn_a_run_and_leave_the_word_its_space(options):
    with pytest.warns(TrainingWarning, match="too small"):
        tokenizer = tokenserve.train(texts=["name     size"] * 50, **options).tokenizer
    assert tokenizer.pieces(tokenizer.encode("name     size")) == ["▁name", "▁▁▁▁", "▁size"]
    text = "  a \t b\n\n     c   "
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_retraining_leaves_nothing_of_the_old_vocabulary_in_force(tmp_path, template):
    folder = tmp_path / "out"
    tokenserve.train(texts=CORPUS, special_tokens=["<|turn|>"], chat_template=template, output=folder, **NAMED, **BYTES)
    reference_for(folder).save_pretrained(folder)
    (folder / "special_tokens_map.json").write_text(json.dumps(NAMED))
    (folder / "added_tokens.json").write_text('{"<|old|>": 280}')
    with pytest.warns(TrainingWarning, match="renamed"):
        tokenserve.train(texts=CORPUS, output=folder, **UNIGRAM)
    reference = reference_for(folder)
    assert (reference.chat_template, reference.all_special_tokens, len(reference)) == (None, ["<unk>"], 80)
    assert not tokenserve.load(folder).takes_chats
    assert "<|turn|>" in (folder / ".chat_template.jinja.old").read_text()


def test_the_command_reads_neither_its_output_nor_its_template_as_text(tmp_path):
    (tmp_path / "text").write_text(CORPUS)
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "chat_template.jinja").write_bytes(TEMPLATE.encode())
    named = [f"--{role.replace('_', '-')}={token}" for role, token in NAMED.items()]
    arguments = [*named, "--chat-template=out/chat_template.jinja", "--held-out=.", "--json", "-o", "out", "."]
    first, second = (run(*TRAIN, *arguments, cwd=tmp_path) for _ in "12")
    alone = tokenserve.train(texts=CORPUS, **NAMED, **BYTES)
    assert (tmp_path / "out" / "tokenizer.json").read_bytes() == alone.json
    assert first.stdout == second.stdout
    assert json.loads(second.stdout)["bytes_per_token"] == alone.report.bytes_per_token
    assert json.loads(second.stdout)["roles"] == NAMED
    assert "writes <|turn|>, which will be plain text" in second.stderr


@pytest.mark.parametrize(
    ("source", "options", "reason"),
    [
        (None, {}, "cannot read the chat template"),
        ("\n{% for m in messages %}", {}, "line 2 of the chat template"),
        ("", {}, "never uses messages"),
        ("{{ messages[0].missing.deeper }}", {}, "trial with simple chats"),
        (TEMPLATE, {"bos_token": "<s>"}, "uses eos_token"),
        ("{{ messages }}", {"pad_token": ""}, "from 2 to 1,000 characters"),
        ("{{ messages }}", {"pad_token": 0}, "must be a string"),
        ("{{ messages }}", {"whitespace_pieces": True}, "does not apply"),
        ("{{ messages }}", UNIGRAM | {"whitespace_pieces": True, "collapse_whitespace": True}, "choose one"),
    ],
)
def test_a_bad_template_or_option_fails_before_training(tmp_path, source, options, reason):
    if source is not None:
        (tmp_path / "chat.jinja").write_text(source)
    with pytest.raises(InvalidSettings, match=reason):
        tokenserve.train(texts=never_read(), chat_template=tmp_path / "chat.jinja", **BYTES | options)


def test_a_template_may_insist_on_a_system_message(tmp_path):
    source = "{% if messages[0].role != 'system' %}{{ raise_exception('no') }}{% endif %}{{ messages[1].content }}"
    (tmp_path / "chat.jinja").write_text(source)
    trained = tokenserve.train(texts=CORPUS, chat_template=tmp_path / "chat.jinja", **BYTES)
    assert trained.config["chat_template"] == source


def test_missing_held_out_text_fails_before_training(tmp_path):
    done = run(*TRAIN, "--held-out=missing", "-o", "out", input=CORPUS.encode(), cwd=tmp_path)
    assert (done.returncode, "missing" in done.stderr, list(tmp_path.iterdir())) == (1, True, [])


def test_wordpiece_has_the_likelihood_score_unless_the_ratio_is_asked_for():
    usual, likelihood, ratio = (
        tokenserve.train(texts=CORPUS, **WORDPIECE, **score)
        for score in ({}, {"score": "likelihood"}, {"score": "ratio"})
    )
    assert usual.json == likelihood.json != ratio.json
    assert "default score" in ratio.report.advice
    assert usual.report.advice is None
