"""tokenserve fetch and models."""

import click

import tokenserve
from tokenserve.catalog import published
from tokenserve.cli import options
from tokenserve.cli.output import write, write_json

SHOWN_MODELS = 4


@click.command()
@click.argument("sources", nargs=-1, required=True)
def fetch(sources: tuple[str, ...]) -> None:
    """Each of SOURCES is a model or catalog name, or hf:ORG/REPO[@REVISION].

    \b
    Example: tokenserve fetch gpt-4o bert-base-uncased
    """
    for model in map(tokenserve.load, sources):
        write(f"{model.vocabulary}\t{model.loaded.info.files.file}\n")


@click.command()
@options.as_json
def models(as_json: bool) -> None:
    """Each comes with some of the models that use it; `--json` has them all."""
    rows = [(name, "bundled", list[str]()) for name in published.bundled()]
    for entry in published.entries().values():
        rows.append((entry.name, "OpenAI" if entry.url else "hub, gated" if entry.gated else "hub", [*entry.models]))
    if as_json:
        return write_json([{"name": name, "origin": origin, "models": used_by} for name, origin, used_by in rows])
    for name, origin, used_by in rows:
        shown = used_by[:SHOWN_MODELS] + ["..."] * (len(used_by) > SHOWN_MODELS)
        write(f"{name:<30}{origin:<12}{', '.join(shown)}".rstrip() + "\n")
    return None
