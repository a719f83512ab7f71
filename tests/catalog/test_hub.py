"""What is fetched from a hub repository, and what is not."""

import shutil

import pytest

from tests.catalog.local_hub import COMMIT, local_hub
from tests.chat import folders
from tests.chat.examples.requests import HI
from tests.chat.images.vision_folders import vision_folder
from tests.formats.test_embedding_folders import embedding_folder
from tests.references import hub_file
from tests.servers import run, serving


def test_mistrals_own_format_is_told_by_weights_that_are_never_fetched(tmp_path):
    repository = folders.mistral(tmp_path / "maker" / "model", "tekken", "v7").parent
    (repository / "consolidated.safetensors").write_bytes(b"weights")
    (repository / "params.json").write_text('{"max_position_embeddings": 32768}')
    (repository / "chat_template.jinja").write_text("by the template")
    with local_hub(tmp_path) as hub:
        for options in ([], ["--offline"]):
            with serving("-v", "hf:maker/model", *options, env=hub.env) as server:
                assert server.ok("/v1/encode", messages=[HI], offsets="char")["prompt"] == "<s>[INST]Hi[/INST]"
                assert server.ok("/tokenize", prompt="Hi")["max_model_len"] == 32_768
    assert "consolidated.safetensors" not in hub.sent


@pytest.fixture(scope="module")
def fetched(tmp_path_factory):
    """A hub, from which a model has been fetched whose sentence-transformers config has one of the older names."""
    (maker := tmp_path_factory.mktemp("hub") / "maker").mkdir()
    embedding_folder(maker / "model", {"sentence_xlnet_config.json": {"do_lower_case": True}})
    with local_hub(maker.parent) as hub:
        assert run("fetch", "hf:maker/model", env=hub.env).returncode == 0
        yield hub


@pytest.mark.parametrize(
    ("status", "failing"), [(503, ""), (429, ""), pytest.param(403, "tokenizer.json", marks=pytest.mark.slow)]
)
def test_a_model_that_is_cached_loads_while_the_hub_fails(fetched, status, failing):
    fetched.status, fetched.failing = status, failing
    done = run("encode", "--model", "hf:maker/model", input=b"One", env=fetched.env)
    assert (done.returncode, done.stdout.strip("[]\n")) == (0, "1141"), done.stderr
    assert str(status) in done.stderr


@pytest.mark.slow
def test_a_cache_that_lacks_the_configs_is_not_taken_for_the_model(tmp_path):
    (snapshot := tmp_path / ".hub-cache" / "models--maker--model" / "snapshots" / COMMIT).mkdir(parents=True)
    shutil.copyfile(hub_file("gpt2"), snapshot / "tokenizer.json")
    with local_hub(tmp_path) as hub:
        pass
    done = run("count", "--model", f"hf:maker/model@{COMMIT}", input=b"One", env=hub.env)
    assert done.returncode
    assert "cannot be reached" in done.stderr
    done = run("count", "--offline", "--model", f"hf:maker/model@{COMMIT}", input=b"One", env=hub.env)
    assert "tokenserve fetch" in done.stderr


@pytest.mark.slow
def test_sampling_defaults_are_fetched_and_are_named_if_a_cache_lacks_them(tmp_path):
    (tmp_path / "maker").mkdir()
    embedding_folder(tmp_path / "maker" / "model", {"generation_config.json": {"top_k": 7}})

    def rendered(*options):
        with serving("-v", "hf:maker/model", *options, env=hub.env) as server:
            (reply,) = server.ok("/v1/completions/render", prompt="One")
        return reply["sampling_params"].get("top_k"), reply["not_rendered"]

    with local_hub(tmp_path) as hub:
        assert rendered() == (7, [])
        shutil.rmtree(tmp_path / ".own-cache")
        next(tmp_path.glob(".hub-cache/*/snapshots/*/generation_config.json")).unlink()
        assert rendered("--offline") == (None, ["generation_config.json"])


@pytest.mark.slow
def test_a_cache_from_before_images_still_serves_text(tmp_path):
    vision_folder(tmp_path / "maker" / "seer", "smolvlm")
    source = f"hf:maker/seer@{COMMIT}"
    with local_hub(tmp_path) as hub:
        assert run("fetch", source, env=hub.env).returncode == 0
        assert {"preprocessor_config.json", "processor_config.json"} <= set(hub.sent)
        shutil.rmtree(tmp_path / ".own-cache")
        next(tmp_path.glob(".hub-cache/*/snapshots/*/processor_config.json")).unlink()
        for options, logged in ((["--offline"], "have not been fetched"), ([], "vllm_model is maker/seer")):
            with serving("-v", source, *options, env=hub.env) as server:
                assert server.ok("/v1/count", text="Hi")["count"] == 2
                assert logged in server.log
