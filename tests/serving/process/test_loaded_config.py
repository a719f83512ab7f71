"""What one loaded config keeps of the one before, and what a shared buffer carries."""

import base64
import json
import os
from contextlib import ExitStack
from pathlib import Path

import pytest
import tiktoken
from tokenizers import Tokenizer
from tokenserve.catalog import published
from tokenserve.catalog.vocabularies import VocabularySpec
from tokenserve.errors import InvalidSettings
from tokenserve.model.loading import LoadedVocabulary
from tokenserve.model.model import Model
from tokenserve.serving.process import load_results
from tokenserve.serving.process.loaded_config import ConfigChange, LoadedConfig, locations_for
from tokenserve.serving.process.settings_reader import SettingsReader
from tokenserve.serving.process.shared_buffers import new_buffer, pack, unpack
from tokenserve.serving.settings import Settings

from tests.references import QWEN_PATTERN, hub_file
from tests.texts import PROSE

BERT_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
TEXT = PROSE + " Größe 🧪 достопримечательности"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(load_results, "CLOCK_STEP_NS", -(10**9))  # Otherwise a new file is not trusted for a second.
    (tmp_path / "base").mkdir()
    (tmp_path / "base/tokenizer.json").write_bytes(published.bundled()["tiny-bpe"].read_bytes())
    (tmp_path / "base/chat_template.jinja").write_text("old {{ messages[0].content }}")
    return tmp_path / "base"


def reloaded(generation, *vocabulary):
    """The next generation, and how many vocabularies were read for it."""
    settings = Settings(vocabulary=list(vocabulary))
    unread = generation.to_read(locations := locations_for(settings))
    with ExitStack() as stack:
        buffers = {key: stack.enter_context(new_buffer()) for key in unread}
        for key, location in unread.items():
            pack(load_results.load(location, offline=True), buffers[key])
        return generation.after(ConfigChange(1, settings, locations, buffers)), len(unread)


def tables(generation, name):
    return generation.resolver.with_ids(name)._encoder


def from_a_buffer(spec, share):
    location = load_results.locate(spec)
    with new_buffer() as buffer:
        pack(load_results.load(location, offline=False), buffer)
        info = unpack(buffer, share).reading.info_for(location.named, location.spec, False)
        return Model(LoadedVocabulary(info), info.name)


@pytest.mark.parametrize("share", [False, True])
@pytest.mark.parametrize("name", ["gpt2", "tiny-bpe", "tiny-unigram", "tiny-wordpiece"])
def test_a_vocabulary_from_a_shared_buffer_gives_its_library_s_ids(name, share):
    model, file = from_a_buffer(VocabularySpec(name), share), published.bundled().get(name) or hub_file(name)
    assert model.encode(TEXT).tolist() == Tokenizer.from_file(str(file)).encode(TEXT, add_special_tokens=False).ids
    assert name in published.bundled() or model.loaded.info.entry is published.entries()[name]


@pytest.mark.parametrize("share", [False, True])
def test_a_rank_file_from_a_shared_buffer_gives_tiktoken_s_ids(share, tmp_path):
    starts = [word[:length] for length in (2, 3, 4) for word in TEXT.encode().split()]
    ranks = {token: rank for rank, token in enumerate(dict.fromkeys([*(bytes([n]) for n in range(256)), *starts]))}
    (file := tmp_path / "own.tiktoken").write_bytes(
        b"".join(b"%b %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())
    )
    model = from_a_buffer(VocabularySpec(str(file), pattern=QWEN_PATTERN, special_tokens={}), share)
    reference = tiktoken.Encoding("own", pat_str=QWEN_PATTERN, mergeable_ranks=ranks, special_tokens={})
    assert model.encode(TEXT).tolist() == reference.encode(TEXT)


def test_a_new_alias_or_adapter_reads_nothing(folder):
    first = LoadedConfig.first(Settings(vocabulary=[str(folder)]))
    second, read = reloaded(first, {"source": str(folder), "aliases": ["lora-*"], "max_model_len": 7})
    assert (read, second.resolver.with_ids("lora-1").max_model_len) == (0, 7)
    assert tables(second, "lora-1") is tables(first, "base")

    (adapter := folder.with_name("adapter")).mkdir()
    (adapter / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": str(folder)}))
    third, read = reloaded(second, str(folder), str(adapter))
    assert (read, tables(third, "adapter")) == (0, tables(first, "base"))


def test_a_new_template_is_read_and_a_broken_one_is_refused(folder):
    first = LoadedConfig.first(Settings(vocabulary=[str(folder)]))
    (folder / "chat_template.jinja").write_text("newer {{ messages[0].content }}")
    second, _ = reloaded(first, str(folder))
    assert second.resolver.with_ids("base").render_chat([{"role": "user", "content": "Hi"}]) == "newer Hi"
    assert tables(second, "base") is tables(first, "base")
    (folder / "chat_template.jinja").write_text("{{ messages[0].con")
    with pytest.raises(InvalidSettings, match="new chat template of base"):
        reloaded(second, str(folder))


def test_an_optional_vocabulary_that_worked_is_not_lost_to_a_damaged_file(folder):
    specs = "tiny-wordpiece", {"source": str(folder), "optional": True}, {"source": "./missing", "optional": True}
    first = LoadedConfig.first(Settings(vocabulary=list(specs)))
    assert [model.name for model in reloaded(first, *specs)[0].resolver.models] == ["tiny-wordpiece", "base"]
    (folder / "tokenizer.json").write_text('{"model": ')
    with pytest.raises(InvalidSettings, match=r"tokenizer\.json"):
        reloaded(first, *specs)


def test_an_emptied_config_is_refused_and_one_that_a_flag_outranks_is_named(tmp_path):
    (config := tmp_path / "config.toml").write_text('vocabulary = ["gpt2"]')
    with_flag, without = SettingsReader({"vocabulary": ["tiny-bpe"]}, config), SettingsReader({}, config)
    assert with_flag.read_again(with_flag.read())[1] == [
        "a flag or a variable overrides these in the config file: vocabulary"
    ]
    running = without.read()
    config.write_text("")
    with pytest.raises(InvalidSettings, match="is empty"):
        without.read_again(running)


def test_a_config_from_a_pipe_is_read_once():
    reading, writing = os.pipe()
    os.write(writing, b'default_model = "tiny-bpe"')
    os.close(writing)
    settings_reader = SettingsReader({}, Path(f"/dev/fd/{reading}"))
    running = settings_reader.read()
    assert (settings_reader.read_again(running)[0].default_model, settings_reader.watched(running)) == ("tiny-bpe", [])
    os.close(reading)


def test_an_adapter_follows_its_base_to_another_snapshot(folder):
    cached, adapter = folder.with_name("models--org--base"), folder.with_name("adapter")
    for name, words in (("a" * 40, "hello"), ("b" * 40, "other hello")):
        (cached / "snapshots" / name).mkdir(parents=True)
        (cached / "snapshots" / name / "vocab.txt").write_text("\n".join([*BERT_TOKENS, *words.split()]))
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("a" * 40)
    adapter.mkdir()
    (adapter / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": str(cached)}))
    first = LoadedConfig.first(Settings(vocabulary=[str(adapter)]))
    (cached / "refs/main").write_text("b" * 40)
    second, _ = reloaded(first, str(adapter))
    assert [each.resolver.with_ids("adapter").encode("hello").tolist() for each in (first, second)] == [[5], [6]]


def test_a_config_file_that_is_renamed_changes_the_ids(folder):
    (cased := folder.with_name("cased")).mkdir()
    (cased / "vocab.txt").write_text("\n".join([*BERT_TOKENS, "hello", "Hello"]))
    (cased / "config.json").write_text('{"do_lower_case": true}')
    first = LoadedConfig.first(Settings(vocabulary=[str(cased)]))
    (cased / "config.json").rename(cased / "tokenizer_config.json")
    second, _ = reloaded(first, str(cased))
    assert [each.resolver.with_ids("cased").encode("Hello").tolist() for each in (first, second)] == [[6], [5]]


def test_a_first_further_template_and_a_like_argument_are_noticed(folder):
    (further := folder / "additional_chat_templates").mkdir()
    spec = {"source": str(folder), "chat_template_kwargs": {"flag": 1}}
    generation = LoadedConfig.first(Settings(vocabulary=[spec]))
    (further / "tool_use.jinja").write_text("{{ flag }}")
    for flag, expected in ((1, "1"), (True, "True")):
        generation, _ = reloaded(generation, spec | {"chat_template_kwargs": {"flag": flag}})
        tools = [{"type": "function", "function": {"name": "f"}}]
        assert generation.resolver.with_ids("base").render_chat([{"role": "user", "content": ""}], tools) == expected
