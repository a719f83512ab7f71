"""The one way to count a request: through the chat format for an open model, and by its provider's rules for others."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Json, asked_output, optional
from tokenserve.billing.counting.apis.detection import Api, detect_api
from tokenserve.billing.counting.by_provider import (
    COMPLETIONS,
    EMBEDDINGS,
    RequestCount,
    count_by_provider,
    count_inputs,
)
from tokenserve.billing.counting.conversation import Breakdown, Conversation, TextCounter
from tokenserve.billing.counting.message_sizes import message_sizes
from tokenserve.billing.models import AnyModel, ModelWithIds, added_to_a_text, is_open_model
from tokenserve.chat.chat import Chat, WireForm
from tokenserve.chat.images.image import refuse_image_options
from tokenserve.chat.images.prompt import ImagePrompt
from tokenserve.chat.parts import functions_of
from tokenserve.engine.prompt import Prompt
from tokenserve.errors import InvalidField, NoChatTemplate, TemplateRefused, excerpt
from tokenserve.model.model import Model


@dataclass(frozen=True, slots=True, kw_only=True)
class PromptCount(RequestCount):
    """The count of an open model's chat, with the prompt that it was rendered as."""

    chat: Chat
    prompt: Prompt


def api_of(body: Json, model: AnyModel) -> Api:
    return detect_api(body, model.identity, takes_chats=not is_open_model(model) or model.takes_chats)


def count_chat(model: AnyModel, fields: Json, budget: Budget | None = None) -> RequestCount:
    """The messages, tools and options that /v1/count and `Model.count_chat` take. Only the total is of use."""
    return count_request(model, fields, "openai-chat" if is_open_model(model) else None, budget, by_part=False)


def count_request(
    model: AnyModel, body: Json, api: str | None = None, budget: Budget | None = None, by_part: bool = True
) -> RequestCount:
    """Telling the parts of an open model's prompt apart takes a second render, which `by_part` asks for."""
    api = api or api_of(body, model)
    if api == EMBEDDINGS:
        return count_inputs(body, api, model.counter(budget), added_to_a_text(model), "estimate", budget)
    if api == COMPLETIONS:
        return _count_completions(model, body, budget)
    if not is_open_model(model):
        return count_by_provider(model, body, api, budget)
    if api == "gemini":
        raise InvalidField(
            "an open model is counted from a Chat Completions, Messages or Responses request",
            remedy="name a Gemini model for this one",
            param="api",
        )
    chat = model.loaded.chat.read(body, cast(WireForm, api), budget)
    output = asked_output(body, "max_completion_tokens", "max_tokens", "max_output_tokens")
    conversation = Conversation(api, output_tokens=output, not_counted=dropped_part_notes(model, chat))
    prompt = model.loaded.chat.render(chat, budget)
    if isinstance(prompt, ImagePrompt):
        refuse_image_options(body)
    breakdown = _breakdown_of(model, chat, prompt, budget, by_part)
    return PromptCount(breakdown, conversation, "exact", 0.0, chat=chat, prompt=prompt)


def dropped_part_notes(model: Model, chat: Chat) -> list[str]:
    """A note on each part of a request that the model will never see, although a provider would bill for it."""
    notes = Conversation("openai-chat")
    for path, what in chat.dropped_parts:
        notes.skip(path, what)
    if chat.documents and not model.loaded.chat.format.shows_documents():
        notes.skip("documents", "the model's chat format ignores them")
    if chat.tools and not model.loaded.chat.format.shows_tools():
        for at, function in enumerate(functions_of(chat.tools)):
            notes.skip(f"tools[{at}]", f"the model's chat format ignores {excerpt(function['name'])}")
    return notes.not_counted


def _count_completions(model: AnyModel, body: Json, budget: Budget | None) -> RequestCount:
    """An open model's prompt is read as vLLM reads it."""
    suffix = optional(body, "suffix", str)
    if not is_open_model(model):
        count = model.counter(budget)
        in_suffix = count(suffix or "")
        return count_inputs(body, COMPLETIONS, lambda text: count(text) + in_suffix, 0, "estimate", budget)
    format = model.loaded.chat.format
    parsed: TextCounter = partial(model.count, parse_special_tokens=format.parses_plain_prompts, budget=budget)
    added = 0 if optional(body, "add_special_tokens", bool) is False else added_to_a_text(model)

    def count_prompt(text: str) -> int:
        return parsed(text if suffix is None else format.infill(text, suffix))

    return count_inputs(body, COMPLETIONS, count_prompt, added, "exact", budget)


def _breakdown_of(model: ModelWithIds, chat: Chat, prompt: Prompt, budget: Budget | None, by_part: bool) -> Breakdown:
    """The total is the prompt's. The messages, the images and the tools are counted apart, and the rest is framing."""

    def tokens_in(prompt: Prompt) -> int:
        # The same text is counted up to three times here, and each time it has the whole budget.
        whole = budget and budget.renewed()
        return model.count(prompt, add_special_tokens=model.loaded.chat.adds_special_tokens(chat), budget=whole)

    total = tokens_in(prompt)
    if not by_part:
        return Breakdown([total])
    breakdown = Breakdown(message_sizes(chat.messages, model.compiled.spell(prompt), model.counter(budget)))
    if isinstance(prompt, ImagePrompt):
        breakdown.images = sum(map(len, prompt.image_ranges()))
    if chat.tools:
        # Where the chat cannot be rendered without its tools, they stay part of the framing.
        with suppress(NoChatTemplate, TemplateRefused):
            breakdown.tools = total - tokens_in(model.loaded.chat.render(replace(chat, tools=None), budget))
    breakdown.framing = total - breakdown.total
    return breakdown
