"""The arguments and options that several commands take."""

from pathlib import Path

import click

DEFAULT_SOURCE = "o200k_base"
PATH = click.Path(path_type=Path)
FILES_HELP = "Each FILE is a file or a folder. Left out, or `-`: standard input."

files = click.argument("files", nargs=-1, type=PATH, metavar="[FILE]...")
source = click.option(
    "--vocabulary",
    "--model",
    "-v",
    "-m",
    metavar="SOURCE",
    default=DEFAULT_SOURCE,
    help="A model or catalog name, a file, a folder, hf:ORG/REPO or ollama:NAME.",
)
sources = click.option(
    "--vocabulary", "-v", multiple=True, metavar="SOURCE", help="[NAME=]SOURCE, or a hosted model's name. Repeatable."
)
fields = click.option(
    "--field",
    multiple=True,
    metavar="NAME",
    help="Read this column of a data set, such as a.b. Left out: its text. Repeatable.",
)
plain = click.option("--plain", is_flag=True, help="Read a data set as it is, with its keys and quotes.")
quotes = click.option(
    "--quotes/--no-quotes", default=None, help="Whether quotes enclose a table's cells. Left out: told from the table."
)
exclude = click.option(
    "--exclude",
    multiple=True,
    metavar="GLOB",
    help="In folders, leave out what matches, as in a .gitignore. Repeatable.",
)
no_ignore = click.option("--no-ignore", is_flag=True, help="In folders, also read what git ignores.")
offline = click.option("--offline", is_flag=True, envvar="TOKENSERVE_OFFLINE", show_envvar=True, help="Never download.")
add_special = click.option("--add-special-tokens", is_flag=True, help="Add the model's own tokens, such as [CLS].")
parse_special = click.option("--parse-special-tokens", is_flag=True, help="Let special-token text become its token.")
charset = click.option("--charset", help="The encoding of files that are not UTF-8, such as cp1252.")
config = click.option(
    "--config",
    type=PATH,
    envvar="TOKENSERVE_CONFIG",
    show_envvar=True,
    help="A config file, for its vocabularies and prices.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Write JSON.")
jobs = click.option("--jobs", "-j", type=click.IntRange(min=1), help="Threads. Left out: all cores.")
