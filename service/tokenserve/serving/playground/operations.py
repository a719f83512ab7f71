"""What the playground needs beyond the API. These replies change with the page."""

from array import array
from dataclasses import asdict, dataclass
from functools import cache, partial
from itertools import chain

from pydantic import Field

from tokenserve.base.json.writer import to_json
from tokenserve.billing import estimates
from tokenserve.billing.counting import requests
from tokenserve.billing.counting.fitting import fit_request
from tokenserve.billing.models import AnyModel, added_to_a_text
from tokenserve.billing.pricing.list_prices import listed_names
from tokenserve.chat.chat import Chat, Json
from tokenserve.chat.images.prompt import ImagePrompt
from tokenserve.chat.kernels.output import collect
from tokenserve.chat.parts import image_parts
from tokenserve.engine import convert_offsets
from tokenserve.engine.prompt import Prompt
from tokenserve.model.context_window import Window
from tokenserve.model.model import Model
from tokenserve.serving.operations import cached_calls
from tokenserve.serving.operations.context import SLOW_FACTOR, Request, RequestContext
from tokenserve.serving.operations.estimates import EstimateRequest, compare
from tokenserve.serving.operations.replies import Pairs, Reply, image_spans
from tokenserve.serving.operations.requests import CompareRequest
from tokenserve.serving.playground.image_offsets import expanded_offsets
from tokenserve.serving.playground.prompt_spans import Span, spans_from_request

SELLERS = {"Claude": "anthropic", "Gemini": "google"}
# Drawing a prompt copies its request several times, in plain Python. One with more text gets only its estimate.
LARGEST_DRAWN_BYTES = 2 << 20


class ChatViewOptions(estimates.EstimateOptions):
    budget: estimates.Tokens = Field(0, description="The input tokens to fit the request to.")


@dataclass(frozen=True)
class ChatViewRequest(EstimateRequest):
    options: ChatViewOptions

    def estimated_work(self, size: int) -> int:
        return SLOW_FACTOR * size


@dataclass(frozen=True)
class OpenedFile(Request):
    text: str


@cache
def hosted_names() -> dict[str, list[str]]:
    """The models that can be counted but are never loaded, and so are not in /v1/models."""
    return {
        family: sorted(name for name in listed_names(seller) if name.startswith(family.lower()))
        for family, seller in SELLERS.items()
    }


def file_text(_: None, request: OpenedFile, context: RequestContext) -> Reply:
    return {"text": request.text}


def compare_in_windows(models: list[AnyModel], request: CompareRequest, context: RequestContext) -> Reply:
    """The reply of /v1/compare, with how the text fits each model."""
    reply = compare(models, request, context)
    for model, result in zip(models, reply["results"], strict=True):
        added = 0 if request.add_special_tokens else added_to_a_text(model)
        result["context"] = asdict(_window(model, result["count"] + added, 0, context))
    return reply


def show_chat(model: AnyModel, request: ChatViewRequest, context: RequestContext) -> Reply:
    """The estimate, the `room` for input, the role of each message, and an open model's prompt as tokens."""
    counted = requests.count_request(model, request.body, request.options.api, context.budget)
    estimate = estimates.priced(model, counted, request.body, request.options, context.resolver.prices)
    room = _window(model, 0, counted.conversation.output_tokens, context).remaining
    reply: Reply = {"estimate": estimate.as_json(), "room": room}
    if not isinstance(counted, requests.PromptCount):
        context.tokens += estimate.input_tokens
        return reply | {"roles": [message.role for message in counted.conversation.messages]}
    assert isinstance(model, Model)
    reply["roles"] = [message.get("role") for message in counted.chat.messages]
    if context.size - sum(len(part.url) for part in image_parts(counted.chat)) > LARGEST_DRAWN_BYTES:
        return reply
    if not isinstance(counted.prompt, ImagePrompt):
        return reply | _drawn(model, counted.chat, counted.prompt, context)
    if estimate.input_tokens > context.settings.max_detailed_tokens:
        return reply
    marked = model.loaded.chat.with_markers(counted.chat)  # Only text has offsets.
    return reply | _drawn(model, marked, cached_calls.prompt_for(model, marked, context), context, counted.prompt)


def fit_to_budget(model: AnyModel, request: ChatViewRequest, context: RequestContext) -> Reply:
    """The request is given back as text, since a browser would rewrite its numbers and reorder some of its keys."""
    # Dropping turns may drop the very fields that tell which API the request is for.
    api = request.options.api or requests.api_of(request.body, model)

    def count(body: Json) -> int:
        return requests.count_request(model, body, api, context.budget.renewed(), by_part=False).breakdown.total

    fitted, dropped = fit_request(request.body, count, request.options.budget)
    written = collect(map(partial(to_json, indent=2), [fitted]), context.budget)
    return {"request": written, "dropped": dropped}


def _window(model: AnyModel, input_tokens: int, output_tokens: int, context: RequestContext) -> Window:
    limits = context.resolver.prices.limits(model.identity, model.max_model_len)
    return limits.window(input_tokens, output_tokens)


def _drawn(
    model: Model, chat: Chat, prompt: Prompt, context: RequestContext, expanded: ImagePrompt | None = None
) -> Reply:
    context.check_batch(len(chat.messages), "messages")
    add = model.loaded.chat.adds_special_tokens(chat)
    (encoding,) = cached_calls.encodings(model, [(prompt,)], context, add_special=add, offsets="char")
    assert encoding.spans is not None
    spell = model.compiled.spell
    text, ids, images = spell(prompt), encoding.ids, []
    places: list[Span] | None = list(zip(encoding.spans[::2], encoding.spans[1::2], strict=True))
    if expanded and places:
        ids = model.tokenize(expanded, add_special_tokens=add).ids
        images = image_spans(expanded)
        places = expanded_offsets(text, zip(encoding.ids, places, strict=True), ids, expanded.image_ranges())
        context.tokens += len(ids) - len(encoding.ids)
    if places is None:
        return {}
    spans = spans_from_request(chat, text, lambda marked: spell(cached_calls.prompt_for(model, marked, context)))
    flags = None if spans is None else _overlapping(places, spans)
    offsets = array("I", chain.from_iterable(places))
    convert_offsets(text, offsets, "char", "utf16")
    tokens = {"ids": ids, "pieces": model.pieces(ids), "offsets": Pairs(offsets), "images": images}
    return {"prompt": text, "encoding": tokens | {"from_request": flags}}


def _overlapping(tokens: list[Span], spans: list[Span]) -> list[bool]:
    """Whether each token overlaps any span. Both are in order.

    >>> _overlapping([(0, 2), (2, 5), (5, 6), (6, 9)], [(3, 6)])
    [False, True, True, False]
    """
    flags, at = [], 0
    for start, end in tokens:
        while at < len(spans) and spans[at][1] <= start:
            at += 1
        flags.append(at < len(spans) and spans[at][0] < end)
    return flags
