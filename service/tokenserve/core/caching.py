"""The cache policies, applied to any operation that maps each text to a value."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeVar, cast

from tokenserve.cache.entries import Value, key_for, key_prefix
from tokenserve.cache.local import LocalTier
from tokenserve.cache.tiers import Cache
from tokenserve.catalog.registry import LoadedVocabulary
from tokenserve.core.call import Call
from tokenserve.core.metrics import Metrics
from tokenserve.core.settings import Settings
from tokenserve.core.work import INLINE_UP_TO, Workshop

V = TypeVar("V", bound=Value)

# How many characters it takes for a Redis hit to beat computing. docs/operations.md has the measurements.
BREAK_EVEN = {
    "byte-level bpe": {"count": 32 << 10, "encode": 48 << 10},
    "bpe": {"count": 12 << 10, "encode": 12 << 10},
    "wordpiece": {"count": 24 << 10, "encode": 32 << 10},
    "unigram": {"count": 10 << 10, "encode": 12 << 10},
}
HASHING_IS_FASTER = 4

_prefix = lru_cache(maxsize=1024)(key_prefix)


class Results:
    def __init__(self, settings: Settings, workshop: Workshop, metrics: Metrics) -> None:
        self._settings, self._workshop = settings, workshop
        shared = None
        if settings.redis_url and settings.cache_policy != "off":
            from tokenserve.cache.shared import SharedOptions, SharedTier

            options = SharedOptions(
                settings.redis_url, settings.redis_cluster, settings.redis_timeout, settings.cache_ttl
            )
            shared = SharedTier(options, metrics.breaker_open.set, metrics.cache_writes)
        self._cache = Cache(LocalTier(settings.cache_bytes, settings.cache_ttl), shared, metrics.cache_lookups)
        self._held = metrics.cache_bytes

    async def start(self) -> None:
        if self._cache.shared:
            await self._cache.shared.start()

    async def close(self) -> None:
        if self._cache.shared:
            await self._cache.shared.close()

    async def of(
        self,
        call: Call,
        vocabulary: LoadedVocabulary,
        operation: str,
        options: tuple[object, ...] | None,
        texts: Sequence[str],
        pairs: Sequence[str] | None,
        effort: int,
        compute: Callable[[int], V],
    ) -> list[V]:
        """`compute` takes a text's index. `options` is all else that decides a value; None if it is random."""
        run, indexes = self._workshop.run, range(len(texts))
        if options is None or not texts or self._settings.cache_policy == "off":
            return await run(effort, lambda: list(map(compute, indexes)))
        prefix = _prefix(vocabulary.description.fingerprint, operation, options)
        keys = await run(
            effort // HASHING_IS_FASTER,
            lambda: [key_for(prefix, texts[i], pairs[i] if pairs else None) for i in indexes],
        )
        fetch = self._cache.fetch_once if effort > INLINE_UP_TO else self._cache.fetch
        values, call.cache = await fetch(
            keys,
            [len(texts[i]) + (len(pairs[i]) if pairs else 0) for i in indexes],
            self._break_even(vocabulary, operation),
            lambda missing: run(effort, lambda: list(map(compute, missing))),
        )
        if call.cache != "local":
            self._held.set(self._cache.local.size)
        return cast(list[V], values)

    def _break_even(self, vocabulary: LoadedVocabulary, operation: str) -> int:
        if self._settings.cache_policy == "always":
            return 0
        tokenizer = vocabulary.tokenizer
        kind = "byte-level bpe" if tokenizer.is_byte_level and not tokenizer.uses_regex else tokenizer.algorithm
        return self._settings.redis_min_chars or BREAK_EVEN[kind][operation]
