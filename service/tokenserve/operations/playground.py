"""What the playground needs beyond the API. These replies change with the page."""

from dataclasses import dataclass
from functools import cache, partial
from typing import cast

from pydantic import Field

from tokenserve.billing.price_list import listed_names
from tokenserve.chat.kernels.json_writer import to_json
from tokenserve.chat.kernels.output import collect
from tokenserve.chat.limits import Limits
from tokenserve.chat.value import Chat, Json, WireForm
from tokenserve.engine import convert_offsets
from tokenserve.library import counting, estimates
from tokenserve.library.authorship import Span, spans_from_request
from tokenserve.library.model import Model
from tokenserve.library.request_fitting import fit_request
from tokenserve.library.snapshot import Countable, is_open_model
from tokenserve.operations import steps
from tokenserve.operations.context import SLOW_FACTOR, Context, Request
from tokenserve.operations.estimates import ProviderCall
from tokenserve.operations.replies import Pairs, Reply

SELLERS = {"Claude": "anthropic", "Gemini": "google"}
# Drawing a prompt copies its request several times, in plain Python. A larger one gets only its estimate.
LARGEST_DRAWN_BYTES = 2 << 20


class ChatOptions(estimates.EstimateOptions):
    budget: estimates.Tokens = Field(0, description="The input tokens to fit the request to.")


@dataclass(frozen=True)
class ChatCall(ProviderCall):
    options: ChatOptions

    def effort(self, size: int) -> int:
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


def file_text(_: None, request: OpenedFile, context: Context) -> Reply:
    return {"text": request.text}


def show_chat(model: Countable, request: ChatCall, context: Context) -> Reply:
    """The estimate, the role of each message in its breakdown, and an open model's prompt as tokens."""
    counted = counting.count_request(model, request.body, request.options.api, context.budget())
    estimate = estimates.priced(model, counted, request.body, request.options, context.snapshot.prices)
    reply: Reply = {"estimate": estimate.as_json()}
    if not is_open_model(model) or counted.has_separate_inputs:
        context.tokens += estimate.input_tokens
        return reply | {"roles": [message.role for message in counted.conversation.messages]}
    chat = model.read_chat(request.body, cast(WireForm, estimate.api), context.budget())
    reply["roles"] = [message.get("role") for message in chat.messages]
    return reply | _rendered(model, chat, context) if context.size <= LARGEST_DRAWN_BYTES else reply


def fit_to_budget(model: Countable, request: ChatCall, context: Context) -> Reply:
    """The request is given back as text, since a browser would rewrite its numbers and reorder some of its keys."""
    # Dropping turns may drop the very fields that tell which API the request is for.
    api = request.options.api or counting.api_of(request.body, model)

    def count(body: Json) -> int:
        return counting.count_request(model, body, api, context.budget(), by_part=False).tally.total

    fitted, dropped = fit_request(request.body, count, request.options.budget)
    written = collect(map(partial(to_json, indent=2), [fitted]), Limits(context.text_limit, context.clock))
    return {"request": written, "dropped": dropped}


def _rendered(model: Model, chat: Chat, context: Context) -> Reply:
    prompt = steps.prompt_for(model, chat, context)
    add = model.adds_special_tokens_to(chat)
    (encoding,) = steps.encodings(model, [(prompt,)], context, add_special=add, offsets="char")
    assert encoding.spans is not None
    text, offsets = model.spell(prompt), encoding.spans[:]
    spans = spans_from_request(chat, text, lambda marked: model.spell(steps.prompt_for(model, marked, context)))
    flags = None if spans is None else _overlapping(list(zip(offsets[::2], offsets[1::2], strict=True)), spans)
    convert_offsets(text, offsets, "char", "utf16")
    tokens = {"ids": encoding.ids, "pieces": model.pieces(encoding.ids), "offsets": Pairs(offsets)}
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
