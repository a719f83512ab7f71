"""The folder that a trained vocabulary is saved in."""

import warnings
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

import orjson

from tokenserve.base.atomic_files import overwriting
from tokenserve.base.fields import Json
from tokenserve.formats.chat_templates import TEMPLATE_FILES
from tokenserve.training.corpus import TrainingWarning

VOCABULARY_FILE, CONFIG_FILE = "tokenizer.json", "tokenizer_config.json"
# What other tools save beside a vocabulary. Each of these would override the new config or add to it.
OVERRIDING_FILES = (
    *TEMPLATE_FILES,
    "additional_chat_templates/*.jinja",
    "special_tokens_map.json",
    "added_tokens.json",
)


def vocabulary_files(folder: Path) -> list[Path]:
    """The files that saving writes or sets aside, none of which is text to train on."""
    return [folder / VOCABULARY_FILE, folder / CONFIG_FILE, *_overriding_files(folder)]


def check_writable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        TemporaryFile(dir=existing).close()
    except OSError as error:
        raise OSError(f"cannot write to {folder}: {error.strerror}") from None
    for name in (VOCABULARY_FILE, CONFIG_FILE):
        if (folder / name).is_dir():
            raise OSError(f"cannot write to {folder / name}: it is a folder")


def write_folder(folder: Path, vocabulary: bytes, config: Json) -> Path:
    """Neither file is replaced until both are written. Returns the path of tokenizer.json."""
    with overwriting(folder / CONFIG_FILE) as config_file:
        config_file.write(orjson.dumps(config, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
        config_file.flush()
        with overwriting(folder / VOCABULARY_FILE) as vocabulary_file:
            vocabulary_file.write(vocabulary)
    template = config.get("chat_template")
    for path in _overriding_files(folder):
        is_our_template = path == folder / TEMPLATE_FILES[0] and template and path.read_bytes() == template.encode()
        if not is_our_template:
            _set_aside(path)
    return folder / VOCABULARY_FILE


def _overriding_files(folder: Path) -> list[Path]:
    return sorted({path for pattern in OVERRIDING_FILES for path in folder.glob(pattern) if path.is_file()})


def _set_aside(path: Path) -> None:
    """The file may be someone's only copy, so it is kept. A hidden name keeps it out of a corpus too."""
    names = (path.with_name(f".{path.name}.old{number if number > 1 else ''}") for number in count(1))
    kept = path.replace(next(name for name in names if not name.exists()))
    message = f"{path} would override the new {CONFIG_FILE}, so it was renamed to {kept.name}"
    warnings.warn(message, TrainingWarning, stacklevel=4)
