"""What a command counts with. Settings and prices take long to import, so only those who need them do."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import tokenserve

if TYPE_CHECKING:
    from tokenserve.core.estimates import Estimator

LARGEST_LIMIT = (1 << 31) - 1


def local_tokenizer(source: str, config: Path | None, offline: bool) -> tokenserve.Tokenizer:
    if config is None:
        return tokenserve.load(source, offline=offline)
    estimator, (name,) = local_estimator([source], config, offline)
    return estimator.registry.resolve(name).vocabulary.tokenizer


def local_estimator(sources: Sequence[str], config: Path | None, offline: bool) -> tuple["Estimator", list[str]]:
    """Also gives each source's name. A catalog model that is met later is loaded then."""
    from tokenserve.catalog.registry import Registry, VocabularySpec
    from tokenserve.core.estimates import Estimator
    from tokenserve.core.settings import read_settings

    limits = dict.fromkeys(("max_text_bytes", "max_tokens"), LARGEST_LIMIT)
    settings = read_settings(limits | ({"offline": True} if offline else {}), config)
    registry = Registry(on_demand=True, offline=settings.offline)
    configured = {name.lower() for spec in settings.vocabulary for name in (registry.include(spec), *spec.aliases)}
    names = [
        source if source.lower() in configured else registry.include(VocabularySpec.model_validate(source))
        for source in sources
    ]
    return Estimator(registry, settings), names
