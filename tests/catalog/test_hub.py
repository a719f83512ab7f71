"""What is fetched from a hub repository, and what is not."""

from tests.catalog.local_hub import local_hub
from tests.chat import folders
from tests.chat.examples.requests import HI
from tests.servers import serving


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
