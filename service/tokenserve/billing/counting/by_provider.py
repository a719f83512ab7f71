"""A request's input tokens, as its provider bills them."""

from dataclasses import dataclass
from typing import Any

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Json, asked_output
from tokenserve.billing.counting.accuracy import accuracy_of, error_with_text
from tokenserve.billing.counting.apis import anthropic as anthropic_api
from tokenserve.billing.counting.apis import gemini as gemini_api
from tokenserve.billing.counting.apis import openai as openai_api
from tokenserve.billing.counting.apis.known_fields import OPENAI as KNOWN
from tokenserve.billing.counting.conversation import Breakdown, Conversation, TextCounter
from tokenserve.billing.counting.providers import anthropic, gemini, openai
from tokenserve.billing.models import AnyModel
from tokenserve.chat.formats.base import refusing_deep_nesting
from tokenserve.errors import InvalidField

COMPLETIONS, EMBEDDINGS = "openai-completions", "openai-embeddings"
READERS = {
    "openai-chat": openai_api.read_chat,
    "openai-responses": openai_api.read_responses,
    "anthropic": anthropic_api.read_messages,
    "gemini": gemini_api.read_contents,
}
PROVIDERS = {"openai": openai.count_request, "anthropic": anthropic.count_request, "google": gemini.count_request}


@dataclass(frozen=True, slots=True)
class RequestCount:
    breakdown: Breakdown
    conversation: Conversation
    accuracy: str
    typical_error: float | None
    added_to_each: int = 0  # The tokens, such as [CLS], that the model puts around each separate input.

    @property
    def longest_input(self) -> int:
        """What must fit in the window. A model reads the inputs of completions and embeddings one at a time."""
        if self.conversation.api not in (COMPLETIONS, EMBEDDINGS):
            return self.breakdown.total
        return max(self.breakdown.messages, default=0) + self.added_to_each

    @property
    def is_partial(self) -> bool:
        """Whether the model may read more than was counted. What an exact count leaves out, the model never sees."""
        return self.accuracy != "exact" and bool(self.conversation.not_counted)


def count_by_provider(model: AnyModel, body: Json, api: str, budget: Budget | None) -> RequestCount:
    budget = _untimed(budget)
    conversation, provider = READERS[api](body, budget), model.identity.provider
    for option in _template_options_in(body):
        conversation.skip(option, "only a chat template takes it")
    name, count = model.identity.name, model.counter(budget)
    with refusing_deep_nesting():
        breakdown = PROVIDERS[provider](conversation, name, count)
    accuracy, billed_error = accuracy_of(conversation, provider, name, model.vocabulary)
    return RequestCount(breakdown, conversation, accuracy, error_with_text(billed_error, count, breakdown.total))


def _template_options_in(body: Json) -> list[str]:
    given = [name for name in ("documents", "chat_template_kwargs", "continue_final_message") if body.get(name)]
    return [*given, "add_generation_prompt"] if body.get("add_generation_prompt") is False else given


def count_inputs(
    body: Json, api: str, count: TextCounter, added_to_each: int, accuracy: str, budget: Budget | None
) -> RequestCount:
    """A request for completions or embeddings, which has a text, ids, or a list of either. Only texts get additions."""
    field = "prompt" if api == COMPLETIONS else "input"
    given: Any = body.get(field)
    is_one = not isinstance(given, list) or (bool(given) and isinstance(given[0], int))
    breakdown, budget = Breakdown(), _untimed(budget)
    for item in budget.paced([given] if is_one else given):
        if isinstance(item, str):
            breakdown.messages.append(count(item))
            breakdown.framing += added_to_each
        elif isinstance(item, list) and all(type(id) is int for id in budget.paced(item)):
            breakdown.messages.append(len(item))
        else:
            raise InvalidField(f"{field} should be text, ids, or a list of either", param=field)
    conversation = Conversation(api, output_tokens=asked_output(body, "max_tokens"), budget=budget)
    if api == COMPLETIONS and accuracy != "exact":
        conversation.skip_unknown(body, KNOWN["completions"], "request")
    typical_error = 0.0 if accuracy == "exact" else None
    return RequestCount(breakdown, conversation, accuracy, typical_error, added_to_each if breakdown.framing else 0)


def _untimed(budget: Budget | None) -> Budget:
    """Counting takes time in proportion to what it is charged, so unlike a template it needs no limit on time."""
    return (budget or Budget()).renewed(timed=False)
