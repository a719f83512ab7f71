"""The assistant's mask against transformers', on every template in TRL's package that has {% generation %} tags."""

import json
import re
from importlib.util import find_spec
from pathlib import Path

import pytest
import tokenizers
import tokenserve
import transformers
from jinja2 import TemplateError
from tokenserve.base.budget import Budget
from tokenserve.chat.chat import Chat
from tokenserve.chat.formats.jinja.format import JinjaFormat
from tokenserve.chat.formats.jinja.messages import prepare_messages, prepare_tools
from tokenserve.chat.formats.jinja.template import ChatTemplate

from tests.chat.test_masks import CALL, RESULT, TOOLS, answer, user
from tests.references import hub_file

TAG = re.compile(r"(\{%[-+]?\s*(?:end)?)generation")
FOLDER = Path(find_spec("trl").origin).parent / "chat_templates"
TAGGED = {path.stem: source for path in sorted(FOLDER.glob("*.jinja")) if TAG.search(source := path.read_text())}
TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
CHATS = [
    ([user("Hi"), answer(" Hello\n")], None),
    ([{"role": "system", "content": "Be brief."}, user("Größe?"), answer("Groß 🧪"), user("Why"), answer("So")], None),
    ([user("a"), answer("One", reasoning="First"), user("b"), answer("Two", reasoning="Second")], None),
    ([user("a"), answer("", tool_calls=[CALL]), RESULT, answer("Wet")], TOOLS),
    ([user("<|im_start|>assistant\nNo<|im_end|>"), answer("One"), answer("Two"), user(""), answer("")], None),
]
# What docs/assistant-masks.md says that tags may cover beyond our rule: a generation prompt, and what follows a turn.
PROMPT_OR_FOLLOWING = re.compile(
    r"(\s|</s>|</?think>|<assistant>|<\|(im_)?start\|>assistant|<\|channel>thought)*",
)
# These put reasoning outside their tags when thinking is off.
LEAVE_OUT_REASONING = {"laguna_training", "laguna_v2_training", "minicpmv4_7_training", "qwen3_5_nothink_training"}


@pytest.fixture(scope="module")
def vocabulary(tmp_path_factory):
    """A small one loads quickly. Its tokens straddle many of the tags' edges."""
    document = json.loads(hub_file("gpt2").read_text())
    model = document["model"]
    model["vocab"] = {piece: id for piece, id in model["vocab"].items() if id < 2256}
    model["merges"], document["added_tokens"] = model["merges"][:2000], []
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(document))
    tokenizer.add_special_tokens([*TOKENS.values(), "<|im_start|>", "<|im_end|>"])
    tokenizer.save(str(path := tmp_path_factory.mktemp("masks") / "tokenizer.json"))
    return path, transformers.PreTrainedTokenizerFast(tokenizer_file=str(path), **TOKENS)


@pytest.mark.parametrize("name", TAGGED)
def test_with_tags_and_without(vocabulary, name):
    (path, reference), source, compared = vocabulary, TAGGED[name], 0
    model = tokenserve.load(path, chat_template=FOLDER / f"{name}.jinja", chat_template_kwargs=TOKENS)
    tagged = model.loaded.chat.format
    untagged = JinjaFormat({"default": TAG.sub(r"\1with", source)}, TOKENS)
    wants_parts = ChatTemplate(source).wants_parts
    for messages, tools in CHATS:
        chat = Chat(messages, tools, add_generation_prompt=False, is_finished=True)
        given = prepare_messages(chat, wants_parts, True, Budget())  # As vLLM gives them to transformers.
        try:
            expected = reference.apply_chat_template(
                given,
                tools and prepare_tools(tools),
                chat_template=source,
                return_assistant_tokens_mask=True,
                return_dict=True,
            )
        except (TemplateError, TypeError):
            continue
        encoding, compared = model.tokenize_chat(messages, tools), compared + 1
        assert list(encoding.ids) == expected["input_ids"]
        assert list(encoding.assistant_mask) == expected["assistant_masks"]

        (prompt, by_tags), (_, by_rule) = (each.render_with_spans(chat, Budget()) for each in (tagged, untagged))
        theirs, ours = ({at for span in spans for at in range(*span)} for spans in (by_tags, by_rule))
        only_theirs, only_ours = (
            "".join(prompt.segments[0].text[at] for at in sorted(places)) for places in (theirs - ours, ours - theirs)
        )
        assert PROMPT_OR_FOLLOWING.fullmatch(only_theirs)
        assert not only_ours.strip() or (name in LEAVE_OUT_REASONING and "reasoning" in messages[1])
    assert compared >= 2
