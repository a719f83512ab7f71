import json
import shutil

import pytest
import tokenizers
from tokenserve.catalog.sources import resolve

from tests.chat.test_templates import CONVERSATIONS, USER, in_parts, on_the_wire
from tests.references import data_path, hub_file
from tests.servers import serving

BERT = "bert-base-uncased"


@pytest.mark.parametrize("name", ["smollm2", "gemma3"])
@pytest.mark.slow
def test_a_chats_ids_are_autotokenizers(name):
    from transformers import AutoTokenizer

    folder = resolve(name).fetch().path if name == "smollm2" else data_path("vocabularies", name)
    reference = AutoTokenizer.from_pretrained(folder)
    with serving("-v", folder) as server:
        for messages, tools in CONVERSATIONS.values():
            fields, given = (
                {"messages": on_the_wire(messages), "tools": tools},
                in_parts(messages) if name == "gemma3" else messages,
            )
            try:
                expected = reference.apply_chat_template(given, tools=tools, add_generation_prompt=True)["input_ids"]
            except Exception:
                assert [server.post(path, **fields).status_code for path in ("/tokenize", "/v1/encode")] == [400, 422]
                continue
            native = server.ok("/v1/encode", offsets="char", add_special_tokens=True, **fields)
            assert (native["ids"], native["prompt"]) == (expected, reference.decode(expected))
            assert server.ok("/v1/count", **fields)["count"] == len(expected)
            assert server.ok("/tokenize", **fields)["tokens"] == expected
            assert (
                server.ok("/v1/chat/completions/render", stream=True, temperature=1, **fields)["token_ids"] == expected
            )


def test_vllm_tokenize_and_detokenize(server):
    reply = server.ok("/tokenize", prompt="red [SEP]", model=BERT, return_token_strs=True, ignored=1)
    assert reply == {
        "count": 4,
        "max_model_len": 512,
        "tokens": [101, 2417, 102, 102],
        "token_strs": ["[CLS]", "red", "[SEP]", "[SEP]"],
    }
    assert server.ok("/detokenize", tokens=[101, 2417], model=BERT) == {"prompt": "[CLS] red", "content": " [CLS] red"}
    info = server.client.get("/tokenizer_info?model=smollm2").json()
    assert (info["eos_token"], "<|im_start|>" in info["chat_template"]) == ("<|im_end|>", True)


def test_vllm_truncation_with_no_side_spares_the_added_tokens(server):
    fields = {"model": BERT, "prompt": "the red fox"}
    assert server.ok("/v1/completions/render", truncate_prompt_tokens=3, **fields)[0]["token_ids"] == [101, 1996, 102]
    assert server.post("/v1/completions/render", truncate_prompt_tokens=513, **fields).status_code == 400


def test_vllm_completions_render(server):
    def ids(**fields):
        return [each["token_ids"] for each in server.ok("/v1/completions/render", **fields)]

    assert ids(prompt="hello world") == ids(prompt=[31373, 995]) == ids(prompt=[[31373, 995]]) == [[31373, 995]]
    assert ids(prompt=["red", "red red"], model=BERT) == [[101, 2417, 102], [101, 2417, 2417, 102]]
    assert ids(prompt="hello world", truncate_prompt_tokens=1) == [[995]]
    assert ids(prompt="hello world", truncate_prompt_tokens=1, truncation_side="right") == [[31373]]
    assert len(ids(prompt=" a" * 2000, truncate_prompt_tokens=-1)[0]) == 1023
    assert server.ok("/v1/completions/render", prompt="é a", return_token_offsets=True)[0]["token_offsets"] == [
        [0, 1],
        [1, 3],
    ]


@pytest.mark.parametrize(
    ("path", "fields", "status", "reason"),
    [
        ("/tokenize", {}, 400, "prompt is required"),
        ("/tokenize", {"prompt": "a", "model": "my-lora"}, 404, "my-lora"),
        ("/tokenize", {"messages": [USER]}, 400, "no chat template"),
        ("/tokenize", {"messages": [USER], "model": "smollm2", "chat_template": "x"}, 400, "operator"),
        (
            "/tokenize",
            {"messages": [USER], "model": "smollm2", "continue_final_message": True},
            400,
            "add_generation_prompt",
        ),
        ("/detokenize", {"tokens": [-1]}, 400, "-1"),
        ("/v1/completions/render", {"prompt": ""}, 400, "no tokens"),
        ("/v1/completions/render", {"prompt": " a" * 1025}, 400, "max_model_len"),
        (
            "/v1/chat/completions/render",
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}], "model": "smollm2"},
            400,
            "an image needs a URL",
        ),
    ],
)
def test_vllm_errors(server, path, fields, status, reason):
    reply = server.post(path, **fields)
    error = reply.json()["error"]
    assert (reply.status_code, error["code"], reason in error["message"]) == (status, status, True)
    assert error["type"] == ("NotFoundError" if status == 404 else "BadRequestError")


def test_llama_cpp(server):
    assert server.ok("/tokenize", content=["hello", 7, " world"]) == {"tokens": [31373, 7, 995]}
    assert server.ok("/tokenize", content="red", model=BERT)["tokens"] == [2417]
    pieces = [token["piece"] for token in server.ok("/tokenize", content=" a🧪", with_pieces=True)["tokens"]]
    assert (pieces[0], bytes(byte for piece in pieces[1:] for byte in piece).decode()) == (" a", "🧪")
    assert server.ok("/detokenize", tokens=[8774, 1], model="t5-small")["content"] == " Hello</s>"
    assert server.post("/tokenize", content=7).json()["error"]["type"] == "invalid_request_error"


def test_tei(server):
    expected = tokenizers.Tokenizer.from_file(str(hub_file(BERT))).encode("Café 上").ids
    (tokens,) = server.ok("/tokenize", inputs="Café 上", model=BERT)
    assert [token.pop("id") for token in tokens] == expected
    assert [tuple(token.values()) for token in tokens] == [
        ("[CLS]", True, None, None),
        ("Café", False, 0, 5),
        ("上", False, 6, 9),
        ("[SEP]", True, None, None),
    ]
    assert (
        server.ok("/decode", ids=expected, model=BERT)
        == server.ok("/decode", ids=[expected], model=BERT)
        == ["cafe 上"]
    )
    replies = [server.post("/tokenize", inputs=inputs) for inputs in ([], "")]
    assert [(reply.status_code, reply.json()["error_type"]) for reply in replies] == [(400, "Empty")] * 2


def test_tei_and_llama_cpp_follow_tokenizer_json_where_transformers_rebuilds_it(tmp_path):
    from transformers import AutoTokenizer

    for file in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(hub_file("smollm2", file), tmp_path / file)
    written = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode("x  1").ids
    rebuilt = AutoTokenizer.from_pretrained(tmp_path).encode("x  1")
    assert written != rebuilt
    with serving("-v", tmp_path) as server:
        assert server.ok("/tokenize", prompt="x  1")["tokens"] == rebuilt
        assert server.ok("/tokenize", content="x  1")["tokens"] == written
        assert [token["id"] for token in server.ok("/tokenize", inputs="x  1")[0]] == written


def test_the_operators_names_and_templates(tmp_path):
    (tmp_path / "oss").mkdir()
    shutil.copyfile(hub_file("gpt2"), tmp_path / "oss" / "tokenizer.json")
    (tmp_path / "oss" / "config.json").write_text(json.dumps({"model_type": "gpt_oss"}))
    (tmp_path / "oss" / "chat_template.jinja").write_text("x")
    (tmp_path / "mine.jinja").write_text(
        "{{ bos_token }}{{ x }}\n{{ enable_thinking }}{{ tools }}\n", "utf-8-sig", newline="\r\n"
    )
    (tmp_path / "config.toml").write_text("""
        unknown_models_use_default = true
        [[vocabulary]]
        source = "gpt2"
        aliases = ["/mnt/models/base"]
        chat_template = "mine.jinja"
        chat_template_kwargs = { x = 1 }
        [[vocabulary]]
        source = "oss"
    """)
    with serving("--config", tmp_path / "config.toml") as server:
        chat = {"messages": [USER], "reasoning_effort": "none", "tools": []}
        reply = server.ok("/v1/encode", model="/mnt/models/base", offsets="char", **chat)
        assert reply["prompt"] == "<|endoftext|>1\nFalseNone"
        assert "/mnt/models/base" in [card["id"] for card in server.client.get("/v1/models").json()["data"]]
        assert server.ok("/tokenize", prompt="hello", model="my-lora")["tokens"] == [31373]
        assert server.post("/v1/encode", text="hello", model="my-lora").status_code == 404
        assert "<|start|>" in server.post("/tokenize", messages=[USER], model="oss").json()["error"]["message"]
        assert server.ok("/apply-template", messages=[USER], model="oss")["prompt"] == "x"


@pytest.mark.parametrize("number", [16.0, "16"])
def test_vllms_routes_convert_values_as_vllm_does(server, number):
    reply = server.ok("/v1/completions/render", model="gpt2", prompt=[31373.0], max_tokens=number, stream="true")[0]
    assert (reply["token_ids"], reply["sampling_params"]["max_tokens"], reply["stream"]) == ([31373], 16, True)
    assert server.post("/v1/completions/render", model="gpt2", prompt="a", max_tokens=16.5).status_code == 400


@pytest.mark.parametrize(
    ("path", "fields", "message"),
    [
        ("/decode", {"ids": [1, "x"]}, "ids[1] should be a valid integer"),
        ("/decode", {"ids": [[1], [2, "x"]]}, "ids[1][1] should be a valid integer"),
        ("/decode", {"ids": [1] * 70_000 + ["x"]}, "ids[70000] should be a valid integer"),
        ("/decode", {"ids": 1}, "ids should be a valid list"),
        ("/tokenize", {"inputs": ["a", 1]}, "inputs[1] should be a valid string"),
        ("/tokenize", {"inputs": {"str": 1}}, "inputs should be a valid string or a valid list"),
        ("/tokenize", {"content": [1, None]}, "content[1] should be a valid string or a valid integer"),
        ("/v1/completions/render", {"prompt": [1, None]}, "prompt[1] should be a valid integer"),
        ("/v1/completions/render", {"prompt": "a", "stop": ["b", 1]}, "stop[1] should be a valid string"),
        (
            "/v1/completions/render",
            {"prompt": "a", "structured_outputs": {"json": 1, "regex": 2}},
            "structured_outputs.json should be a valid string or an object",
        ),
        ("/v1/completions/render", {"prompt": "a", "response_format": {}}, "response_format.type is required"),
        ("/v1/encode", {"text": "a", "sample": 1}, "sample should be an object"),
        ("/v1/responses/render", {"input": 1}, "input should be a valid string or a valid list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_names_the_wrong_value_and_none_of_our_types(server, path, fields, message):
    error = server.post(path, model="smollm2", **fields).json()["error"]
    assert (error if isinstance(error, str) else error["message"]) == message
