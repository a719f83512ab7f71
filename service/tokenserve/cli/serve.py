"""tokenserve serve. Its flags are made from the settings, so the two cannot drift apart."""

import os
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from tokenserve.cli.options import PATH
from tokenserve.serving.process import signals
from tokenserve.serving.process.settings_reader import SettingsReader
from tokenserve.serving.runner import gc_control
from tokenserve.serving.settings import Settings

ITEM_NAMES = {"vocabulary": "SOURCE", "cors_origin": "ORIGIN", "allowed_media_domain": "HOST"}


def _flag(name: str, field: FieldInfo) -> click.Option:
    """Its value is None, or is empty, unless it is given. The settings check it."""
    kind: Any = field.annotation
    flag, metavar = f"--{name.replace('_', '-')}", "|".join(get_args(kind)) if get_origin(kind) is Literal else None
    described = f"{field.description}  [default: {field.default}]" if field.default else field.description
    if get_origin(kind) is list:
        names = [flag, "-v"] if name == "vocabulary" else [flag]
        return click.Option(names, multiple=True, metavar=ITEM_NAMES[name], help=described)
    kind = next((plain for plain in (bool, int, float, Path) if plain in (kind, *get_args(kind))), str)
    if kind is bool:
        return click.Option([f"{flag}/--no-{flag[2:]}"], default=None, help=described)
    return click.Option([flag], type=PATH if kind is Path else kind, metavar=metavar, help=described)


@click.command(params=[_flag(name, field) for name, field in Settings.model_fields.items() if not field.exclude])
@click.option("--config", type=PATH, envvar="TOKENSERVE_CONFIG", show_envvar=True, help="A TOML file of these options.")
def serve(config: Path | None, **flags: Any) -> None:
    """Each option is also a `TOKENSERVE_*` variable and a key in the config file.

    \b
    Example: tokenserve serve -v gpt-4o -v mine=./folder --grpc-port 50051
    """
    signals.guard_start()
    # pydantic would search every installed package for plugins, which is slow, and would show them each request.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    lists = {name: list(value) for name, value in given.items() if isinstance(value, tuple)}
    settings_reader = SettingsReader(given | lists, config)
    settings = settings_reader.read()

    gc_control.pause()
    from tokenserve.serving.process import start

    try:
        start.serve(settings_reader, settings)
    finally:
        signals.guard_exit()
