"""The entry point: picks the command, and turns errors into one line and an exit status."""

import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from tokenserve.errors import TokenserveError
from tokenserve.version import VERSION

# Each command's module. Only the one that is asked for is imported.
COMMANDS = {
    "serve": "serve",
    "count": "tokens",
    "encode": "tokens",
    "decode": "tokens",
    "compare": "billing",
    "estimate": "billing",
    "train": "train",
    "fetch": "vocabularies",
    "models": "vocabularies",
}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tokenserve {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Exact, fast tokenization for BPE, WordPiece and Unigram vocabularies."""


def main() -> None:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS:
        app.command(name)(getattr(import_module(f"tokenserve.cli.{COMMANDS[name]}"), name))
    try:
        try:
            app()
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (TokenserveError, OSError) as error:
        sys.exit(f"tokenserve: {error}")
