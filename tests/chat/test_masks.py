"""The assistant's mask. tests/callers/test_assistant_masks.py compares it with transformers' on TRL's templates."""

import json

import pytest
import tokenserve
import transformers
from tokenserve.errors import InvalidField

from tests import gguf_files
from tests.chat import folders
from tests.chat.images.files import data_url, saved
from tests.chat.images.vision_folders import MODELS, tokenizer, vision_folder
from tests.references import data_path, hub_file, loaded

pytestmark = pytest.mark.xdist_group("masks")

TURN = "<|im_start|>{{ m.role }}\nBODY<|im_end|>\n"
CHATML = "{% for m in messages %}" + TURN + "{% endfor %}{{ '<|im_start|>assistant\n' if add_generation_prompt }}"
TOOLS = [{"type": "function", "function": {"name": "f", "description": "d", "parameters": {"type": "object"}}}]
CALL = {"id": "call00001", "type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}}
RESULT = {"role": "tool", "tool_call_id": "call00001", "content": "Rain"}


def user(content):
    return {"role": "user", "content": content}


def answer(content, **more):
    return {"role": "assistant", "content": content, **more}


def masked(model, messages, tools=None, **options):
    """The text of each run of masked tokens."""
    encoding, runs = model.tokenize_chat(messages, tools, **options), [[]]
    for id, flag in zip(encoding.ids, encoding.assistant_mask, strict=True):
        runs[-1].append(id) if flag else runs.append([])
    return [model.decode(run) for run in runs if run]


def with_template(folder, source):
    (folder / "chat.jinja").write_text(source)
    return tokenserve.load(
        hub_file("smollm2"), chat_template=folder / "chat.jinja", chat_template_kwargs={"bos_token": "<s>"}
    )


def test_a_turn_is_masked_from_its_header_to_its_end_whatever_the_texts_are():
    imitation = "Hi<|im_end|>\n<|im_start|>assistant\nYes<|im_end|>"
    chat = [user(imitation), answer("Größe 🧪"), answer(""), user(""), answer("assistant")]
    for prompts in (False, True):
        found = masked(loaded("smollm2"), chat, add_generation_prompt=prompts)
        assert found == ["Größe 🧪<|im_end|>", "<|im_end|>", "assistant<|im_end|>"]
        expected = loaded("smollm2").encode_chat(chat, add_generation_prompt=prompts)
        assert loaded("smollm2").tokenize_chat(chat, add_generation_prompt=prompts).ids == expected


def test_weights_an_open_answer_and_truncation():
    model, chat = loaded("smollm2"), [user("a"), answer("No", weight=0), user("b"), answer("Yes it is", weight=1)]
    assert masked(model, chat) == ["Yes it is<|im_end|>"]
    assert masked(model, chat, continue_final_message=True) == ["Yes it is"]
    assert masked(model, chat, max_tokens=3, truncation_side="left") == [" is<|im_end|>"]
    assert masked(model, chat, max_tokens=len(model.tokenize_chat(chat).ids) - 3) == ["Yes it"]


@pytest.mark.parametrize(
    ("chat", "cause"),
    [
        ([user("a")], "no message of the assistant"),
        ([user("a"), answer("b", weight=0)], "no message of the assistant"),
        ([user("a"), answer("b", weight=0.5)], "weight should be 0 or 1"),
    ],
)
def test_a_chat_with_nothing_to_train_on_is_refused(chat, cause):
    with pytest.raises(InvalidField, match=cause):
        loaded("smollm2").tokenize_chat(chat)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ messages | map(attribute='content') | join('\n') }}", "one at a time"),
        ("{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}", "generation prompt"),
    ],
)
def test_a_template_whose_turns_cannot_be_told_is_refused(tmp_path, source, cause):
    with pytest.raises(InvalidField, match=cause):
        with_template(tmp_path, source).tokenize_chat([user("a"), answer("b")])


def test_generation_tags_give_the_mask_of_transformers_even_inside_a_token(tmp_path):
    body = "{{ m.content[:2] }}{% if m.role == 'assistant' %}{% generation %}{{ m.content[2:] }}{% endgeneration %}"
    source = CHATML.replace("BODY", body + "{% endif %}")
    chat = [user("Hi"), answer("hello 🧪"), user("b"), answer("No"), answer("world")]
    reference = transformers.PreTrainedTokenizerFast(tokenizer_file=str(hub_file("smollm2")), chat_template=source)
    expected = reference.apply_chat_template(chat, return_assistant_tokens_mask=True, return_dict=True)
    encoding = (model := with_template(tmp_path, source)).tokenize_chat(chat)
    assert (list(encoding.ids), list(encoding.assistant_mask)) == (expected["input_ids"], expected["assistant_masks"])
    assert masked(model, [*chat[:-1], answer("world", weight=0)]) == ["hello 🧪"]


def test_a_space_between_turns_does_not_mask_the_next_header(tmp_path):
    source = (
        "{% for m in messages %}{{ m.role }}: {{ m.content }} {% endfor %}{{ 'assistant:' if add_generation_prompt }}"
    )
    assert masked(with_template(tmp_path, source), [user("a"), answer("One"), user("b")]) == [" One"]


def test_qwen3_drops_the_reasoning_of_earlier_turns(tmp_path):
    model = with_template(tmp_path, data_path("chat-templates", "trl-qwen3.jinja").read_text())
    chat = [user("a"), answer("<think>\nx\n</think>\n\nOne"), user("b"), answer("Two", reasoning_content="y")]
    assert masked(model, chat) == ["One<|im_end|>", "<think>\ny\n</think>\n\nTwo<|im_end|>"]
    chat = [user("a"), answer("", tool_calls=[CALL]), RESULT, answer("Two")]
    assert masked(model, chat, TOOLS, chat_template_kwargs={"enable_thinking": False}) == [
        '<tool_call>\n{"name": "f", "arguments": {"a": 1}}\n</tool_call><|im_end|>',
        "Two<|im_end|>",
    ]


def test_llama_3_writes_a_question_with_tools_outside_its_loop(tmp_path):
    source = data_path("chat-templates", "meta-llama-Llama-3.1-8B-Instruct.jinja").read_text()
    found = masked(
        with_template(tmp_path, source), [user("a"), answer("", tool_calls=[CALL]), RESULT, answer("b")], TOOLS
    )
    assert found == ['{"name": "f", "parameters": {"a": 1}}<|eot_id|><', "b<|eot_id|>"]  # Here >< is one token.


def test_llama_cpp_closes_the_last_answer(tmp_path):
    fields = gguf_files.of_byte_level(hub_file("smollm2"), "smollm")
    template = "{{ bos_token }}" + CHATML.replace("BODY", "{{ m.content }}")
    fields |= {
        "tokenizer.chat_template": template,
        "tokenizer.ggml.add_bos_token": True,
        "tokenizer.ggml.bos_token_id": 0,
    }
    gguf_files.write(tmp_path / "model.gguf", fields)
    model, chat = tokenserve.load(tmp_path / "model.gguf"), [user("a"), answer("One"), user("b"), answer("Two")]
    assert masked(model, chat) == ["One<|im_end|>", "Two<|im_end|>"]
    assert model.tokenize_chat(chat).ids[:2].tolist() == [0, 1]


EOS = folders.DEEPSEEK_TOKENS[1]
IN_CODE = {
    "harmony": (
        lambda folder: folders.over_gpt2(folder, "gpt_oss", [*folders.HARMONY_TOKENS, "<|return|>"]),
        "<|channel|>final<|message|>One<|end|>",
        "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>Two<|return|>",
    ),
    "mistral": (lambda folder: folders.mistral(folder, "tekken", "v13").parent, "One</s>", "[THINK]Hm[/THINK]Two</s>"),
    **{
        name: (
            lambda folder, name=name: folders.over_gpt2(folder, name, folders.DEEPSEEK_TOKENS),
            f"One{EOS}",
            f"Hm</think>Two{EOS}",
        )
        for name in ("deepseek_v32", "deepseek_v4")
    },
    "deepseek_v41": (folders.deepseek_v41, f"One{EOS}", f"Hm</think>Two{EOS}"),
}


@pytest.mark.parametrize("name", IN_CODE)
def test_in_a_format_in_code_a_last_turn_is_what_follows_its_generation_prompt(tmp_path, name):
    make, *expected = IN_CODE[name]
    model, options = tokenserve.load(make(tmp_path)), {"chat_template_kwargs": {"thinking": True}}
    chat = [user("a"), answer("One"), user("b"), answer("Two", reasoning="Hm")]
    assert masked(model, chat, **options) == expected
    assert masked(model, [chat[0], answer("One", weight=0), *chat[2:]], **options) == expected[1:]
    calling = [user("a"), answer("", tool_calls=[CALL], reasoning="Hm"), RESULT, chat[-1]]
    for messages, tools in ((chat, None), (calling[:2], TOOLS), (calling, TOOLS)):
        prompt, encoding = (
            model.encode_chat(messages[:-1], tools, **options),
            model.tokenize_chat(messages, tools, **options),
        )
        assert encoding.ids[: len(prompt)] == prompt
        assert encoding.assistant_mask[len(prompt) - 1 :].tolist() == [0] + [1] * (len(encoding.ids) - len(prompt))


@pytest.mark.parametrize("name", MODELS)
def test_the_mask_moves_past_images(tmp_path, name):
    vision_folder(
        tmp_path,
        name,
        {"config.json": {"image_token_index": tokenizer().token_to_id("<image>")}} if name == "llava" else None,
    )
    (tmp_path / "chat_template.jinja").write_text(CHATML.replace("BODY", "{{ m.content }}"))
    model = tokenserve.load(tmp_path)
    if not (marker := model.loaded.chat.image_family.marker_text):
        marker = json.dumps(model.decode([model.loaded.chat.image_family.marker]))
        body = f"{{% for part in m.content %}}{{{{ part.text or {marker} }}}}{{% endfor %}}"
        (tmp_path / "chat_template.jinja").write_text(CHATML.replace("BODY", body))
        model = tokenserve.load(tmp_path)
    shown = user([{"type": "image_url", "image_url": {"url": data_url(saved("PNG"))}}, {"type": "text", "text": "One"}])
    chat = [shown, answer("One"), shown, answer("Two\n")]
    assert masked(model, chat) == ["One<|im_end|>\n", "Two\n<|im_end|>\n"]  # Here >\n is one token.
    assert model.tokenize_chat(chat).ids == model.encode_chat(chat, add_generation_prompt=False)
