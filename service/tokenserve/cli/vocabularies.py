"""tokenserve fetch and models."""

from typing import Annotated

import typer

from tokenserve.catalog import published
from tokenserve.catalog.sources import resolve

SHOWN_MODELS = 4


def fetch(
    sources: Annotated[list[str], typer.Argument(help="Model or catalog names, or hf:ORG/REPO[@REVISION].")],
) -> None:
    """Download and check vocabularies, for images and hosts with no network."""
    for source in map(resolve, sources):
        _, description = source.load()
        print(f"{source.name}\t{description.file}")


def models() -> None:
    """List the vocabularies that have a name, and some models that use each."""
    rows = [(name, "bundled", "") for name in published.bundled()]
    for entry in published.entries().values():
        shown = [*entry.models][:SHOWN_MODELS] + ["..."] * (len(entry.models) > SHOWN_MODELS)
        rows.append((entry.name, "OpenAI" if entry.url else "hub, gated" if entry.gated else "hub", ", ".join(shown)))
    for name, origin, used_by in rows:
        print(f"{name:<30}{origin:<12}{used_by}".rstrip())
