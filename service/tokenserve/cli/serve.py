"""tokenserve serve. Its flags are made from the settings, so the two cannot drift apart."""

from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from tokenserve.serving.process import signals
from tokenserve.serving.process.settings_reader import SettingsReader
from tokenserve.serving.runner import gc_control
from tokenserve.serving.settings import Settings


def serve(config: Path | None, **flags: Any) -> None:
    """Each option is also a `TOKENSERVE_*` variable and a key in the config file.

    \b
    Example: tokenserve serve -v gpt-4o -v mine=./folder --grpc-port 50051
    """
    signals.guard_start()
    settings_reader = SettingsReader({name: value for name, value in flags.items() if value not in (None, [])}, config)
    settings = settings_reader.read()

    gc_control.pause()
    from tokenserve.serving.process import start

    try:
        start.serve(settings_reader, settings)
    finally:
        signals.guard_exit()


def _flag(name: str, field: FieldInfo) -> Parameter:
    kind: Any = field.annotation
    metavar = "|".join(get_args(kind)) if get_origin(kind) is Literal else None
    if get_origin(kind) is list:
        kind, metavar = list[str], "SOURCE" if name == "vocabulary" else "ORIGIN"
    else:
        kind = next((plain for plain in (bool, int, float, Path) if plain in (kind, *get_args(kind))), str)
    option = typer.Option(
        *(["--vocabulary", "-v"] if name == "vocabulary" else []),
        help=f"{field.description}  [default: {field.default}]" if field.default else field.description,
        metavar=metavar,
        show_default=False,
    )
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option])


_config = Annotated[Path | None, typer.Option(envvar="TOKENSERVE_CONFIG", help="A TOML file of these options.")]
serve.__signature__ = Signature(  # type: ignore[attr-defined]
    [
        Parameter("config", Parameter.KEYWORD_ONLY, default=None, annotation=_config),
        *(_flag(name, field) for name, field in Settings.model_fields.items() if not field.exclude),
    ]
)
serve.__annotations__ = {}
