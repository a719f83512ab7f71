"""One worker's state, and the steps that every route is made of, each with its limits, cache and thread."""

import asyncio
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tokenserve.catalog.registry import Model, Registry
from tokenserve.chat.renderer import Chat
from tokenserve.core import requests
from tokenserve.core.admission import Admission
from tokenserve.core.caching import Results
from tokenserve.core.call import Call
from tokenserve.core.estimates import Estimator
from tokenserve.core.logs import log_call
from tokenserve.core.metrics import Metrics
from tokenserve.core.settings import Settings
from tokenserve.core.work import DETAIL_FACTOR, ITEM_EFFORT, NEVER_INLINE, SLOW_FACTOR, Workshop
from tokenserve.engine import Budget, convert_offsets
from tokenserve.engine.cutting import Chunk, Truncation
from tokenserve.engine.explaining import ExplainedWord
from tokenserve.engine.streaming import StreamDecoder
from tokenserve.engine.template import Encoding
from tokenserve.engine.tokenizer import Sample, Tokenizer
from tokenserve.errors import (
    BatchTooLarge,
    InvalidField,
    LimitExceeded,
    ReplyTooLarge,
    TextTooLong,
    TooManyTokens,
    UnknownId,
)
from tokenserve.plaintext import utf8_size


@dataclass(frozen=True, slots=True)
class Encoded:
    encoding: Encoding
    pieces: list[str] | None = None


class Service:
    def __init__(self, settings: Settings, registry: Registry) -> None:
        self.settings = settings
        self.registry = registry
        self.metrics = Metrics(registry)
        self.workshop = Workshop(settings.workers)
        self.admission = Admission(settings, self.metrics)
        self.estimator = Estimator(registry, settings)
        self.draining = asyncio.Event()
        self._results = Results(settings, self.workshop, self.metrics)

    async def start(self) -> None:
        await self._results.start()
        self._trimming = asyncio.create_task(self.workshop.keep_trimming())

    def finish(self, call: Call, status: int | str, seconds: float) -> None:
        self.metrics.observe(call, status, seconds)
        if call.error or self.settings.access_log:
            log_call(call, status, seconds)

    async def close(self) -> None:
        self._trimming.cancel()
        await self._results.close()
        self.workshop.close()

    def model(self, call: Call, name: str | None) -> Model:
        model = self.registry.resolve(name)
        call.vocabulary = model.vocabulary.name
        return model

    async def render(self, call: Call, model: Model, chat: Chat) -> str:
        self.check_batch(len(chat.messages), "messages")
        effort = call.body_bytes + 8 * ITEM_EFFORT * len(chat.messages)
        return await self.workshop.run(effort, lambda: model.vocabulary.chat.render(chat, self.settings.max_text_bytes))

    async def count(self, call: Call, model: Model, texts: Sequence[str], options: requests.TextOptions) -> list[int]:
        tokenizer, budget = model.vocabulary.tokenizer, self._budget(self.settings.max_tokens)
        add, parse = options.add_special_tokens, options.parse_special_tokens

        def count_one(index: int) -> int:
            return tokenizer.count(texts[index], add_special_tokens=add, parse_special_tokens=parse, budget=budget)

        effort = self._effort(tokenizer, texts, "texts")
        counts = await self._results.of(call, model.vocabulary, "count", (add, parse), texts, None, effort, count_one)
        call.tokens += sum(counts)
        return counts

    async def encode(
        self,
        call: Call,
        model: Model,
        texts: Sequence[str],
        options: requests.EncodeOptions,
        pairs: Sequence[str] | None = None,
    ) -> list[Encoded]:
        tokenizer, sample = model.vocabulary.tokenizer, self._sample(options.sample)
        if pairs is not None and (len(pairs) != len(texts) or options.text_pair is not None):
            raise InvalidField("text_pairs needs one text for each of texts, and no text_pair", param="text_pairs")
        if options.text_pair is not None:
            pairs = [options.text_pair] * len(texts)
        if pairs and sum(map(len, pairs)) > self.settings.max_text_bytes:
            raise TextTooLong(limit=self.settings.max_text_bytes)
        detailed = options.pieces or options.offsets is not None
        limit = self.settings.max_detailed_tokens if detailed else self.settings.max_tokens
        add, parse = options.add_special_tokens, options.parse_special_tokens
        # Tokens that max_tokens cuts off are made, but not returned.
        made, kept = (
            self._budget(limit if options.max_tokens is None else self.settings.max_tokens),
            self._budget(limit),
        )

        def encode_one(index: int) -> Encoding:
            encoding = tokenizer.tokenize(
                texts[index],
                None if pairs is None else pairs[index],
                add_special_tokens=add,
                parse_special_tokens=parse,
                offsets=options.offsets,
                max_tokens=options.max_tokens,
                sample=sample if sample is None or sample.seed is None else replace(sample, seed=sample.seed + index),
                budget=made,
            )
            kept.spend(len(encoding.ids))
            return encoding

        effort = self._effort(tokenizer, texts, "texts") + sum(map(len, pairs or ()))
        effort *= SLOW_FACTOR if sample else DETAIL_FACTOR if options.offsets else 1
        key = None if sample else (add, parse, options.offsets, options.max_tokens)
        encodings = await self._results.of(call, model.vocabulary, "encode", key, texts, pairs, effort, encode_one)
        if (total := sum(len(encoding.ids) for encoding in encodings)) > limit:
            raise TooManyTokens(limit=limit)
        call.tokens += total
        if not options.pieces:
            return [Encoded(encoding) for encoding in encodings]
        return await self.workshop.run(
            SLOW_FACTOR * total, lambda: [Encoded(e, tokenizer.pieces(e.ids)) for e in encodings]
        )

    async def decode(
        self, call: Call, model: Model, sequences: Sequence[Sequence[int]], skip_special_tokens: bool, param: str
    ) -> list[str]:
        """`param` names a sequence in errors, with {} for its index."""
        self.check_batch(len(sequences), "sequences")
        tokenizer, total, limit = (
            model.vocabulary.tokenizer,
            sum(map(len, sequences)),
            self.settings.max_reply_text_bytes,
        )
        if total > self.settings.max_tokens:
            raise TooManyTokens(limit=self.settings.max_tokens)

        def job() -> list[str]:
            texts: list[str] = []
            left = limit
            try:
                for ids in sequences:
                    texts.append(tokenizer.decode(ids, skip_special_tokens=skip_special_tokens, max_bytes=left))
                    if (left := left - utf8_size(texts[-1])) < 0:
                        raise ReplyTooLarge(limit=limit)
            except UnknownId as error:
                error.param = f"{param.format(len(texts))}[{error.position}]"
                raise
            except ReplyTooLarge:
                raise ReplyTooLarge(limit=limit) from None
            return texts

        texts = await self.workshop.run(4 * total + ITEM_EFFORT * len(sequences), job)
        call.tokens += total
        return texts

    async def decode_more(self, call: Call, stream: StreamDecoder, ids: Sequence[int]) -> str:
        """A stream may be endless, so the limits hold for each step and for what the stream holds back."""
        if stream.held_ids + len(ids) > (limit := self.settings.max_detailed_tokens):
            raise TooManyTokens(limit=limit)
        text = await self.workshop.run(SLOW_FACTOR * len(ids), lambda: stream.feed(ids))
        if utf8_size(text) > self.settings.max_reply_text_bytes:
            raise ReplyTooLarge(limit=self.settings.max_reply_text_bytes)
        call.tokens += len(ids)
        return text

    async def truncate(self, call: Call, model: Model, request: requests.TruncateRequest) -> Truncation:
        tokenizer = model.vocabulary.tokenizer

        def job() -> Truncation:
            return tokenizer.truncate(
                request.text,
                request.max_tokens,
                keep=request.keep,
                add_special_tokens=request.add_special_tokens,
                parse_special_tokens=request.parse_special_tokens,
                budget=self._budget(self.settings.max_tokens),
            )

        result = await self.workshop.run(DETAIL_FACTOR * self._effort(tokenizer, [request.text], "text"), job)
        if utf8_size(result.text) > self.settings.max_reply_text_bytes:
            raise ReplyTooLarge(limit=self.settings.max_reply_text_bytes)
        call.tokens += result.count
        return result

    async def chunk(self, call: Call, model: Model, request: requests.ChunkRequest) -> list[Chunk]:
        tokenizer, settings = model.vocabulary.tokenizer, self.settings

        def job() -> list[Chunk]:
            chunks, size = list[Chunk](), 0
            for chunk in tokenizer.chunks(
                request.text,
                request.max_tokens,
                overlap=request.overlap,
                add_special_tokens=request.add_special_tokens,
                parse_special_tokens=request.parse_special_tokens,
                budget=self._budget(settings.max_tokens),
            ):
                chunks.append(chunk)
                if (size := size + utf8_size(chunk.text)) > settings.max_reply_text_bytes:
                    raise ReplyTooLarge(limit=settings.max_reply_text_bytes)
                if len(chunks) > settings.max_detailed_tokens:
                    limit = settings.max_detailed_tokens
                    raise LimitExceeded(f"that makes over {limit:,} chunks; raise max_tokens", limit=limit)
            spans = array("I", [point for chunk in chunks for point in (chunk.start, chunk.end)])
            convert_offsets(request.text, spans, "char", request.offsets)
            return [Chunk(chunk.text, spans[2 * at], spans[2 * at + 1], chunk.count) for at, chunk in enumerate(chunks)]

        chunks = await self.workshop.run(SLOW_FACTOR * self._effort(tokenizer, [request.text], "text"), job)
        call.tokens += sum(chunk.count for chunk in chunks)
        return chunks

    async def explain(self, call: Call, model: Model, request: requests.ExplainRequest) -> list[ExplainedWord]:
        tokenizer, limit = model.vocabulary.tokenizer, self.settings.max_explain_bytes
        if len(request.text) > limit or utf8_size(request.text) > limit:
            raise LimitExceeded(f"explain takes up to {limit:,} bytes; send less text", param="text", limit=limit)
        self._check_nbest(request.nbest, "nbest")
        words = await self.workshop.run(
            NEVER_INLINE + 1000 * len(request.text),
            lambda: tokenizer.explain(
                request.text, nbest=request.nbest, parse_special_tokens=request.parse_special_tokens
            ),
        )
        call.tokens += sum(len(word.ids) for word in words)
        return words

    def _budget(self, max_tokens: int) -> Budget:
        return Budget(max_tokens, self.settings.max_text_bytes)

    def _effort(self, tokenizer: Tokenizer, texts: Sequence[str], param: str) -> int:
        self.check_batch(len(texts), param)
        effort = sum(map(len, texts)) + ITEM_EFFORT * len(texts)
        # A regex can take a second over a few bytes, which the event loop cannot spare.
        return NEVER_INLINE + SLOW_FACTOR * effort if tokenizer.uses_regex else effort

    def check_batch(self, items: int, param: str) -> None:
        if items > (limit := self.settings.max_batch_items):
            raise BatchTooLarge(f"{param} has {items:,} items and the limit is {limit:,}", param=param, limit=limit)

    def _check_nbest(self, nbest: int | None, param: str) -> None:
        if (nbest or 0) > (limit := self.settings.max_nbest):
            raise LimitExceeded(f"nbest can be at most {limit}", param=param, limit=limit)

    def _sample(self, options: requests.SampleOptions | None) -> Sample | None:
        if options is None:
            return None
        self._check_nbest(options.nbest, "sample.nbest")
        return Sample(options.alpha, options.nbest, options.dropout, options.seed)
