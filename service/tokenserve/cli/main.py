"""The entry point: picks the command, and turns errors into one line and an exit status."""

import gc
import sys
from copy import copy
from importlib import import_module
from inspect import cleandoc

import click

from tokenserve.cli.options import FILES_HELP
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


class _Commands(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            from difflib import get_close_matches

            meant = ", ".join(map(repr, get_close_matches(cmd_name, COMMANDS)))
            ctx.fail(f"No such command {cmd_name!r}." + (f" Did you mean {meant}?" if meant else ""))
        module, summary = COMMANDS[cmd_name]
        command: click.Command = copy(getattr(import_module(f"tokenserve.cli.{module}"), cmd_name))
        of_files = [FILES_HELP for parameter in command.params if parameter.name == "files"]
        command.help = "\n\n".join([summary, *of_files, cleandoc(command.help or "")])
        # What has been imported lasts as long as the process, so the collector need never walk it.
        gc.freeze()
        gc.enable()
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120, "show_default": True},
)
@click.version_option(VERSION, message="tokenserve %(version)s", help="Show the version.")
def _root() -> None:
    """Exact, fast tokenization for BPE, WordPiece and Unigram vocabularies."""


def main() -> None:
    wanted = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    replace_closed_streams(needs_output=wanted != "serve")
    try:
        try:
            # click's own way to run a command gives an interrupt and a broken pipe the status of any other failure.
            with _root.make_context("tokenserve", sys.argv[1:]) as context:
                _root.invoke(context)
        finally:
            _flush()
    except click.exceptions.Exit as done:
        sys.exit(done.exit_code)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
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
