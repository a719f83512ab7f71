"""tokenserve decode."""

import re
from pathlib import Path

import click

from tokenserve.base.records.data_sets import ReadingOptions
from tokenserve.cli import options
from tokenserve.cli.inputs import Inputs, load_source
from tokenserve.cli.output import printable, write, write_json
from tokenserve.errors import InvalidField, excerpt


@click.command()
@options.files
@options.source
@click.option("--skip-special-tokens", is_flag=True, help="Leave them out.")
@options.as_json
@options.config
@options.offline
def decode(
    files: tuple[Path, ...],
    vocabulary: str,
    skip_special_tokens: bool,
    as_json: bool,
    config: Path | None,
    offline: bool,
) -> None:
    """Takes numbers, a JSON array, or what `encode --json` writes, and adds nothing to the text.

    \b
    Example: echo 31373 995 | tokenserve decode -v gpt2
    """
    tokenizer = load_source(vocabulary, config, offline)
    inputs = Inputs(files, ReadingOptions(plain=True, no_ignore=True))
    for name, listed in inputs:
        try:
            for ids in _sequences(listed):
                text = tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)
                write_json({"file": printable(name), "text": text}) if as_json else write(text)
        except InvalidField as error:
            inputs.report(name, error)
    inputs.finish()


def _sequences(listed: str) -> list[list[int]]:
    if listed.lstrip().startswith("{"):
        lists = re.findall(r'"ids"\s*:\s*\[([^\]]*)\]', listed)
        if not lists:
            raise InvalidField("the JSON has no list named ids")
        return [ids for found in lists for ids in _sequences(found)]
    words = re.findall(r"[^\s,\[\]]+", listed)
    if bad := next((word for word in words if not re.fullmatch("-?[0-9]{1,20}", word)), None):
        raise InvalidField(f"{excerpt(bad)} is not an id")
    return [list(map(int, words))]
