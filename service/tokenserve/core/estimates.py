"""Counts and prices for any model, hosted or open. It blocks, and needs no server."""

import re
from dataclasses import asdict, dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field

from tokenserve.billing import stand_ins
from tokenserve.billing.accuracy import accuracy_of
from tokenserve.billing.apis.detection import READERS, Api, detect_api
from tokenserve.billing.conversation import Conversation, Json, Tally
from tokenserve.billing.prices import Cost, PriceList, Usage, listed, listed_names
from tokenserve.billing.providers import anthropic, gemini, openai
from tokenserve.billing.stand_ins import TextCounter
from tokenserve.catalog import published
from tokenserve.catalog.registry import Model, Registry
from tokenserve.catalog.sources import LONGEST_NAME, nearest_names
from tokenserve.core.requests import Strict, TextOrChat, validated
from tokenserve.core.settings import Settings
from tokenserve.engine import Budget
from tokenserve.errors import InvalidField, ModelUnavailable, NoPublicVocabulary, UnknownModel

PROVIDERS = {"openai": openai.count_request, "anthropic": anthropic.count_request, "google": gemini.count_request}
OWN_APIS = {"openai": ("openai-chat", "openai-responses"), "anthropic": ("anthropic",), "google": ("gemini",)}
CHAT_FIELDS = ("messages", "tools", "add_generation_prompt", "continue_final_message", "chat_template_kwargs")
GEMMA_3_SIZES = range(262_144, 262_400)
# The price list gives GPT-5's whole window, of which this much is kept for output.
GPT_5_WINDOW, GPT_5_INPUT = 400_000, 272_000
NO_SUCH_MODEL = re.compile(r"[^a-z0-9.:@_-]")

Tokens = Annotated[int, Field(ge=0, lt=1 << 40)]


class EstimateOptions(Strict):
    api: Api | None = Field(None, description="Left out: told from the body's shape, then from the model's provider.")
    model: str | None = Field(None, description="Overrides the body's.")
    output_tokens: Tokens | None = Field(None, description="Also price this much output.")
    cached_tokens: Tokens = Field(0, description="The part of the input that is read from the provider's cache.")
    cache_write_tokens: Tokens = Field(0, description="The part of the input that is written to it.")
    tier: str | None = Field(None, description="Such as batch, flex or priority. Left out: the body's service_tier.")
    at: date | None = Field(None, description="The day whose prices apply. Left out: today.")


@dataclass(frozen=True, slots=True)
class Target:
    """A model's name, as far as counting and pricing need it. It is for one request, whose budget it spends."""

    name: str
    provider: str  # openai, anthropic, google or open.
    listed_name: str
    counter: TextCounter
    model: Model | None  # None if its vocabulary is not public.

    @property
    def accuracy(self) -> str:
        """Of a plain text's count."""
        return "exact" if self.model else "estimate"


@dataclass(frozen=True, slots=True)
class PricedText:
    count: int
    unknown_tokens: int
    cost: Decimal | None


@dataclass(frozen=True, slots=True)
class Counted:
    api: str
    tally: Tally
    conversation: Conversation
    accuracy: str
    typical_error: float | None


class Estimator:
    def __init__(self, registry: Registry, settings: Settings) -> None:
        self.registry, self.settings, self._prices = registry, settings, PriceList(settings.prices)

    def target(self, name: str | None, budget: Budget | None = None) -> Target:
        budget = budget or self.budget()
        try:
            model = self.registry.resolve(name)
        except NoPublicVocabulary:
            return self._without_vocabulary(str(name), budget)
        vocabulary, match = model.vocabulary, published.find(model.name)
        # An encoding's own name is no model, and a model with a template is counted through that.
        hosted = match and match.entry.url and match.entry is vocabulary.entry and not vocabulary.chat.available
        hosted = hosted and model.name.lower() not in published.entries() and "gpt-oss" not in model.name.lower()
        counter = TextCounter(vocabulary.name, lambda text: vocabulary.tokenizer.count(text, budget=budget))
        return Target(
            model.name, "openai" if hosted else "open", model.name.lower().removeprefix("openai/"), counter, model
        )

    def budget(self) -> Budget:
        return Budget(self.settings.max_tokens, self.settings.max_text_bytes)

    def cost(self, target: Target, usage: Usage, tier: str | None = None, at: date | None = None) -> Cost:
        return self._prices.cost(target.provider, target.listed_name, usage, tier, at)

    def price_text(
        self, name: str, text: str, add_special: bool, parse_special: bool, budget: Budget | None = None
    ) -> PricedText:
        """A text as a request of its own: a long one can have a higher rate."""
        target, unknown = self.target(name, budget), 0
        tokenizer = target.model.vocabulary.tokenizer if target.model else None
        if tokenizer is None:
            count = target.counter.count(text)
        elif (unknown_id := tokenizer.pipeline.model.unknown_id) is None:
            count = tokenizer.count(
                text, add_special_tokens=add_special, parse_special_tokens=parse_special, budget=budget
            )
        else:
            ids = tokenizer.encode(
                text, add_special_tokens=add_special, parse_special_tokens=parse_special, budget=budget
            )
            count, unknown = len(ids), ids.count(unknown_id)
        return PricedText(count, unknown, self.cost(target, Usage(count)).total)

    def limit(self, target: Target) -> int | None:
        own = self._prices.own(target.provider, target.listed_name)
        stated = (own and own.max_model_len) or (target.model and target.model.max_model_len)
        entry = not stated and target.provider != "open" and listed(target.provider, target.listed_name)
        window = entry.context_window if entry else None
        return stated or (GPT_5_INPUT if window == GPT_5_WINDOW and target.provider == "openai" else window)

    def count(self, target: Target, body: Json, api: str | None = None) -> Counted:
        api = api or detect_api(body, target.name, target.provider)
        if api == "openai-embeddings":
            return self._embeddings(target, body)
        conversation = READERS[api](body)
        if target.provider == "open":
            return self._through_template(target, body, conversation)
        name = published.base_model(target.listed_name)
        tally = PROVIDERS[target.provider](conversation, name, target.counter.count)
        complete = not conversation.not_counted and api in OWN_APIS[target.provider]
        return Counted(
            api, tally, conversation, *accuracy_of(api, target.counter.name, conversation.kind, name, complete)
        )

    def estimate(self, body: Json, options: EstimateOptions) -> dict[str, Any]:
        target = self.target(model_of(body, options.model))
        counted = self.count(target, body, options.api)
        tally, limit = counted.tally, self.limit(target)
        usage = Usage(tally.total, options.cached_tokens, options.cache_write_tokens, options.output_tokens)
        # Each input to an embedding model has the window to itself.
        longest = max(tally.messages, default=0) if counted.api == "openai-embeddings" else tally.total
        remaining = limit and limit - longest - counted.conversation.output_tokens
        return {
            "model": target.name,
            "vocabulary": target.counter.name,
            "api": counted.api,
            "input_tokens": tally.total,
            "accuracy": counted.accuracy,
            "typical_error": counted.typical_error,
            "note": target.counter.note,
            "breakdown": asdict(tally),
            "not_counted": counted.conversation.not_counted,
            "cost": self.cost(target, usage, options.tier or tier_of(body), options.at).as_json(),
            "context": {"limit": limit, "remaining": remaining, "fits": None if remaining is None else remaining >= 0},
        }

    def _without_vocabulary(self, name: str, budget: Budget) -> Target:
        bare = published.HOSTED_PREFIX.sub("", name.lower())
        provider = "anthropic" if bare.startswith("claude") else "google"
        plausible = len(bare) <= LONGEST_NAME and not NO_SUCH_MODEL.search(bare)
        if not (plausible and (listed(provider, bare) or self._prices.own(provider, bare))):
            remedy = "a new one needs an entry under [prices] in the config"
            raise UnknownModel(name, nearest=nearest_names(bare, listed_names(provider)), remedy=remedy)
        counter = stand_ins.claude_by_ctok(bare) if provider == "anthropic" else self._gemma(budget)
        if counter is None:
            try:
                o200k = self.registry.resolve("o200k_base").vocabulary.tokenizer
            except ModelUnavailable as error:
                raise ModelUnavailable(f"{bare} is estimated from o200k_base, and {error}", param="model") from None
            counter = stand_ins.calibrated(provider, bare, lambda text: o200k.count(text, budget=budget))
        return Target(name, provider, bare, counter, None)

    def _gemma(self, budget: Budget) -> TextCounter | None:
        tokenizers = (vocabulary.tokenizer for vocabulary in self.registry.vocabularies)
        gemma = next((t for t in tokenizers if t.vocab_size in GEMMA_3_SIZES and t.pieces([2]) == ["<bos>"]), None)
        note = "counted with Gemma 3's vocabulary, which Gemini uses from 2.0 to the 3 previews"
        return TextCounter("gemma-3", lambda text: gemma.count(text, budget=budget), note) if gemma else None

    def _embeddings(self, target: Target, body: Json) -> Counted:
        given = body.get("input")
        is_one = not isinstance(given, list) or (bool(given) and isinstance(given[0], int))
        counts = []
        for item in [given] if is_one or given is None else given:
            if not isinstance(item, str) and not (isinstance(item, list) and all(type(id) is int for id in item)):
                raise InvalidField("input should be text, ids, or a list of either", param="input")
            counts.append(target.counter.count(item) if isinstance(item, str) else len(item))
        added = target.model.vocabulary.tokenizer.count("", add_special_tokens=True) if target.model else 0
        tally = Tally(counts, framing=added * len(counts))
        return Counted("openai-embeddings", tally, Conversation("openai-embeddings"), "estimate", None)

    def _through_template(self, target: Target, body: Json, conversation: Conversation) -> Counted:
        assert target.model
        if conversation.api != "openai-chat":
            raise InvalidField("an open model is counted from a Chat Completions request", param="api")
        vocabulary = target.model.vocabulary

        def rendered(fields: Json) -> int:
            chat = validated(TextOrChat, {key: fields[key] for key in CHAT_FIELDS if key in fields}).chat()
            prompt = vocabulary.chat.render(chat, self.settings.max_text_bytes)
            return vocabulary.tokenizer.count(prompt, parse_special_tokens=True, budget=self.budget())

        total = rendered(body)
        texts = [[*message.texts, *(result.value for result in message.results)] for message in conversation.messages]
        tally = Tally([sum(map(target.counter.count, own)) for own in texts])
        tally.tools = total - rendered(body | {"tools": None}) if body.get("tools") else 0
        tally.framing = total - tally.total
        return Counted(conversation.api, tally, conversation, "exact", 0.0)


def model_of(body: Json, override: str | None) -> str:
    inner = body.get("generateContentRequest")
    name = override or body.get("model") or (inner.get("model") if isinstance(inner, dict) else None)
    if not isinstance(name, str):
        raise InvalidField("the request names no model; give one in the body, or as the model option", param="model")
    return name


def tier_of(body: Json) -> str | None:
    return tier if isinstance(tier := body.get("service_tier"), str) else None
