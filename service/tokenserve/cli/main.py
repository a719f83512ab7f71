"""The entry point: picks the command, and turns errors into one line and an exit status."""

import sys
from importlib import import_module
from inspect import cleandoc
from typing import Annotated

import typer

from tokenserve.cli.remedies import REMEDIES
from tokenserve.cli.streams import STANDARD_OUTPUT, described, discard, replace_closed_streams
from tokenserve.errors import TokenserveError
from tokenserve.version import VERSION

# Each command's module and summary. Only the one that is asked for is imported.
COMMANDS = {
    "serve": ("serve", "Serve vocabularies over HTTP and gRPC, with a playground at /."),
    "count": ("count", "Count tokens in files and folders, as wc counts words, and price them."),
    "encode": ("encode", "Turn text into ids, and data sets into files for training."),
    "decode": ("decode", "Turn ids into text."),
    "chunk": ("chunk", "Split texts into chunks that fit a number of tokens, for retrieval."),
    "compare": ("compare", "Compare vocabularies on the same text."),
    "estimate": ("estimate", "Turn logs, batch files and requests into a bill."),
    "train": ("train", "Learn a vocabulary from text, or from a column of a data set."),
    "fetch": ("vocabularies", "Download and check vocabularies, for images and hosts with no network."),
    "models": ("vocabularies", "List the vocabularies that have a name."),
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
        rich_markup_mode=None,  # Rich's tables cut long option names short.
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    wanted = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    replace_closed_streams(needs_output=wanted != "serve")
    for name, (module, summary) in COMMANDS.items():
        command = getattr(import_module(f"tokenserve.cli.{module}"), name) if name == wanted else lambda: None
        app.command(name, short_help=summary, help=f"{summary}\n\n{cleandoc(command.__doc__ or '')}")(command)
    try:
        try:
            app()
        finally:
            _flush()
    except BrokenPipeError:
        sys.exit(141)
    except TokenserveError as error:
        sys.exit(f"tokenserve: {error.worded(REMEDIES)}")
    except OSError as error:
        sys.exit(f"tokenserve: {described(error)}")


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError as error:
        discard(sys.stdout)
        error.filename = STANDARD_OUTPUT
        raise
