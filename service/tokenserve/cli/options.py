"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_SOURCE = "o200k_base"

Files = Annotated[
    list[Path] | None, typer.Argument(metavar="FILE", help="Files or folders. Left out, or `-`: standard input.")
]
Source = Annotated[
    str,
    typer.Option(
        "--vocabulary",
        "--model",
        "-v",
        "-m",
        metavar="SOURCE",
        help="A model or catalog name, a file, a folder, hf:ORG/REPO or ollama:NAME.",
    ),
]
Sources = Annotated[
    list[str] | None,
    typer.Option("--vocabulary", "-v", metavar="SOURCE", help="[NAME=]SOURCE, or a hosted model's name. Repeatable."),
]
Fields = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Read this column of a data set, such as a.b. Left out: its text. Repeatable."),
]
Plain = Annotated[bool, typer.Option("--plain", help="Read a data set as it is, with its keys and quotes.")]
Quotes = Annotated[
    bool | None,
    typer.Option("--quotes/--no-quotes", help="Whether quotes enclose a table's cells. Left out: told from the table."),
]
Exclude = Annotated[
    list[str] | None,
    typer.Option(metavar="GLOB", help="In folders, leave out what matches, as in a .gitignore. Repeatable."),
]
NoIgnore = Annotated[bool, typer.Option("--no-ignore", help="In folders, also read what git ignores.")]
Offline = Annotated[bool, typer.Option("--offline", envvar="TOKENSERVE_OFFLINE", help="Never download.")]
AddSpecial = Annotated[bool, typer.Option("--add-special-tokens", help="Add the model's own tokens, such as [CLS].")]
ParseSpecial = Annotated[bool, typer.Option("--parse-special-tokens", help="Let special-token text become its token.")]
Charset = Annotated[str | None, typer.Option(help="The encoding of files that are not UTF-8, such as cp1252.")]
Config = Annotated[
    Path | None, typer.Option(envvar="TOKENSERVE_CONFIG", help="A config file, for its vocabularies and prices.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Write JSON.")]
