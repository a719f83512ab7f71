"""The expected prompts follow vLLM 0.35's OnlineRenderer, with the flag of each setting's name."""

import pickle

import pytest
import tokenserve

HI = [{"role": "user", "content": "Hi"}]
TOOLS = [{"type": "function", "function": {"name": "f"}}]


@pytest.mark.parametrize(
    ("flag", "options", "without", "expected"),
    [
        (
            {"reasoning_effort_map": {"low": "none"}},
            {"reasoning_effort": "low"},
            "low True 1 True",
            "none False 1 True",
        ),
        ({"exclude_tools_when_tool_choice_none": True}, {"tool_choice": "none"}, "  1 True", "  0 True"),
        ({"exclude_tools_when_tool_choice_none": True}, {"tool_choice": "auto"}, "  1 True", "  1 True"),
        ({"chat_template_content_format": "openai"}, {}, "  1 True", "  1 False"),
    ],
)
def test_a_flag_changes_the_prompt_its_cache_key_and_its_pickle(tmp_path, flag, options, without, expected):
    template = tmp_path / "shown.jinja"
    template.write_text(
        "{{ reasoning_effort }} {{ enable_thinking }} {{ (tools or []) | length }} {{ messages[0].content is string }}"
    )
    plain, flagged = (tokenserve.load("tiny-bpe", chat_template=template, **given) for given in ({}, flag))
    assert plain.render_chat(HI, TOOLS, **options) == without
    for model in (flagged, pickle.loads(pickle.dumps(flagged))):
        assert model.render_chat(HI, TOOLS, **options) == expected
        assert model.loaded.chat.cache_key() != plain.loaded.chat.cache_key()


@pytest.mark.parametrize("flag", [{"reasoning_effort_map": {"hihg": "low"}}, {"chat_template_content_format": "parts"}])
def test_a_misspelt_flag_is_refused(flag):
    with pytest.raises(ValueError, match=next(iter(flag))):
        tokenserve.load("tiny-bpe", **flag)
