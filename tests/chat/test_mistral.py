"""Each version of Mistral's format, against mistral-common."""

import pytest
import tokenserve
from mistral_common.exceptions import MistralCommonException
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.protocol.instruct.validator import ValidationMode
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

from load.random_chats import Dice
from tests.chat import folders
from tests.chat.examples.requests import HI, call, parts, said

VERSIONS = [("sentencepiece", version) for version in folders.SENTENCEPIECE]
VERSIONS += [("tekken", version) for version in ("v3", "v7", "v11", "v13", "v15")]
CHATS = 60


def random_chat(dice):
    """It is one that vLLM passes on to mistral-common as it is: its ids are short, and its arguments are JSON."""
    messages = [said("system", dice.choice((dice.text(), dice.text(), parts("")))) for _ in range(dice.randrange(3))]
    for turn in range(dice.randint(1, 3)):
        messages.append(said("user", dice.choice((dice.text(), parts(dice.text(), "[INST]")))))
        if dice.chance(0.4):
            ids = [f"call{turn}000{number}" for number in range(dice.randint(1, 3))]
            calls = [call(id, dice.choice(('{"a":[1,2.50],"b":"é"}', "{}"))) for id in ids]
            messages.append(said("assistant", dice.choice((None, None, "Wait. ")), tool_calls=calls))
            for id in dice.sample(ids, len(ids)):
                messages.append(said("tool", dice.choice(('{"c":1}', dice.text())), tool_call_id=id, name="weather"))
        messages.append(said("assistant", dice.text(), **dice.some(0.1, reasoning=dice.text())))
    tools = [{"type": "function", "function": dice.function("weather")}] if dice.chance(0.4) else None
    return messages[:-1], tools


@pytest.mark.parametrize(("kind", "version"), VERSIONS)
def test_ids_are_mistral_commons(kind, version, tmp_path):
    reference = MistralTokenizer.from_file(folders.mistral(tmp_path, kind, version), ValidationMode.test)
    model, compared = tokenserve.load(tmp_path), 0
    for seed in range(CHATS):
        messages, tools = random_chat(Dice(seed))
        try:
            expected = reference.encode_chat_completion(ChatCompletionRequest.from_openai(messages, tools)).tokens
        except (MistralCommonException, ValueError, AssertionError):
            continue
        assert model.encode_chat(messages, tools).tolist() == expected, seed
        compared += 1
    assert compared >= CHATS // 4


def test_arguments_that_are_no_object_are_left_out_as_in_vllm(tmp_path):
    folders.mistral(tmp_path, "tekken", "v13")
    chat = [HI, said("assistant", None, tool_calls=[call("a", "[1, 2]")]), said("tool", "Rain", tool_call_id="a")]
    assert "weather[ARGS]{}</s>" in tokenserve.load(tmp_path).render_chat(chat)


def test_without_mistrals_own_weights_the_folders_template_is_used(tmp_path):
    folders.mistral(tmp_path, "tekken", "v7")
    (tmp_path / "chat_template.jinja").write_text("by the template")
    assert tokenserve.load(tmp_path).render_chat([HI]) == "<s>[INST]Hi[/INST]"
    (tmp_path / "consolidated.safetensors").unlink()
    assert tokenserve.load(tmp_path).render_chat([HI]) == "by the template"
