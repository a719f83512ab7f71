"""Requests that real programs sent, through real templates, against transformers."""

import json

import pytest
from tokenserve.base.budget import Budget
from tokenserve.chat.formats.jinja.messages import prepare_messages, prepare_tools
from tokenserve.chat.formats.jinja.template import ChatTemplate
from tokenserve.chat.wire.completions import read_chat_completion
from tokenserve.errors import InvalidField, TemplateRefused, UnsupportedContent

from tests.chat.rendering import REFUSED, theirs
from tests.references import data_path

FIXED = {"bos_token": "<s>", "eos_token": "</s>", "add_generation_prompt": True, "strftime_now": lambda format: "today"}


def prepared_requests(template):
    for line in data_path("billing", "recorded.jsonl").read_text().splitlines():
        try:
            chat = read_chat_completion(json.loads(line)["request"])
            messages = prepare_messages(chat, template.wants_parts, template.knows_developer, Budget(max_bytes=1 << 24))
            yield {"messages": messages, "tools": chat.tools and prepare_tools(chat.tools), **FIXED}
        except (InvalidField, UnsupportedContent):  # The request is in another API's form, or has an image.
            continue


def test_recorded_requests_render_as_in_transformers_and_fail_where_it_fails():
    for path in data_path("chat-templates").glob("*.jinja"):
        source = path.read_text()
        template, rendered = ChatTemplate(source), 0
        for variables in prepared_requests(template):
            if (expected := theirs(source, **variables)) is REFUSED:
                with pytest.raises(TemplateRefused):
                    template.render(variables, Budget(max_bytes=1 << 24))
            else:
                assert template.render(variables, Budget(max_bytes=1 << 24)) == expected, path.stem
                rendered += 1
        assert rendered > 50, path.stem
