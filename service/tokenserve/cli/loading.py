"""The model that a command's --vocabulary names."""

from pathlib import Path

import tokenserve


def load_source(source: str, config: Path | None, offline: bool) -> "tokenserve.Model":
    from tokenserve.catalog.vocabularies import spec_fields

    # Beside a config, a source may be written as it is there, NAME=SOURCE. The name has no use here.
    return tokenserve.load(spec_fields(source)["source"] if config else source, config=config, offline=offline)
