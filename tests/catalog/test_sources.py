"""The hub's files and folders, its cache, adapters, and aliases that are patterns."""

import json
import os
import shutil

import pytest
import tokenserve
from tokenserve.errors import VocabularyUnavailable

from tests import gguf_files
from tests.catalog.local_hub import COMMIT, local_hub
from tests.references import hub_file
from tests.servers import run, serving

HELLO = [31373, 995]


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    fields = gguf_files.of_byte_level(hub_file("gpt2"), "gpt-2") | {"tokenizer.chat_template": "{{ messages }}"}
    return gguf_files.write(tmp_path_factory.mktemp("gguf") / "model.gguf", fields, weights=True)


def ids_from(source, *options, env):
    done = run("encode", "-v", source, "--json", *options, input=b"hello world", env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["ids"]


@pytest.mark.slow
def test_only_a_ggufs_header_is_fetched_and_it_is_kept(gguf, tmp_path):
    (folder := tmp_path / "ann" / "tiny" / "Q4").mkdir(parents=True)
    for name in ("tiny.gguf", "Q4/tiny-00001-of-00002.gguf"):
        shutil.copyfile(gguf, folder.parent / name)
    sources = ("hf:ann/tiny/tiny.gguf", "ann/tiny", "hf:ann/tiny/Q4", "hf:ann/tiny/Q4/tiny-00002-of-00002.gguf")
    with local_hub(tmp_path) as hub:
        assert [ids_from(source, env=hub.env) for source in sources] == [HELLO] * 4
    assert max(hub.sent.values()) < gguf.stat().st_size / 3
    for source in (*sources, f"hf:ann/tiny/tiny.gguf@{COMMIT}"):
        assert ids_from(source, env=hub.env | {"HF_HUB_OFFLINE": "1"}) == HELLO


@pytest.mark.slow
def test_a_subfolder_a_file_an_adapter_and_the_cache_folder(tmp_path):
    for folder in ("ann/pipe/tokenizer", "ann/base", "ann/lora"):
        (tmp_path / folder).mkdir(parents=True)
    for folder in ("ann/pipe/tokenizer", "ann/base"):
        shutil.copyfile(hub_file("gpt2"), tmp_path / folder / "tokenizer.json")
    (tmp_path / "ann/lora/adapter_config.json").write_text('{"base_model_name_or_path": "ann/base"}')
    with local_hub(tmp_path) as hub:
        for source in ("hf:ann/pipe/tokenizer", "hf:ann/pipe/tokenizer/tokenizer.json", "ann/lora"):
            assert ids_from(source, env=hub.env) == HELLO
        assert "gpt-4o" in run("count", "-v", "openai/gpt4o", env=hub.env).stderr
    model = tokenserve.load(os.path.join(hub.env["HF_HUB_CACHE"], "models--ann--base"))  # noqa: PTH118
    assert (model.name, model.encode("hello world").tolist()) == ("ann/base", HELLO)


def test_an_adapters_folder_has_its_bases_vocabulary(tmp_path):
    (config := tmp_path / "adapter_config.json").write_text('{"base_model_name_or_path": "openai-community/gpt2"}')
    gguf_files.write(tmp_path / "adapter.gguf", {})
    model = tokenserve.load(tmp_path)
    assert (model.name, model.encode("hello world").tolist()) == (tmp_path.name, HELLO)
    config.write_text(json.dumps({"base_model_name_or_path": str(tmp_path)}))
    with pytest.raises(VocabularyUnavailable, match="is an adapter itself"):
        tokenserve.load(tmp_path)


def test_an_exact_name_wins_over_a_pattern(tmp_path):
    (tmp_path / "config.toml").write_text("""
        [[vocabulary]]
        source = "gpt2"
        aliases = ["lora-*"]
        [[vocabulary]]
        source = "t5-small"
        aliases = ["lora-t5"]
        [[vocabulary]]
        name = "lora-lost"
        source = "./missing.gguf"
        optional = true
    """)
    with serving("--config", tmp_path / "config.toml") as server:
        found = [server.ok("/v1/count", model=name, text="a")["vocabulary"] for name in ("LoRA-sql", "lora-t5")]
        assert found == ["gpt2", "t5-small"]
        assert [server.post("/v1/count", model=name, text="a").status_code for name in ("lora", "lora-lost")] == [
            404
        ] * 2
        assert [card["id"] for card in server.client.get("/v1/models").json()["data"]] == [
            "gpt2",
            "t5-small",
            "lora-t5",
        ]
