"""Folders that hold no vocabulary themselves, but lead to one."""

from pathlib import Path

from tokenserve.catalog.hub import ADAPTER_FILE, COMMIT
from tokenserve.errors import InvalidVocabulary
from tokenserve.formats.detect import holds_vocabulary
from tokenserve.formats.fields import get
from tokenserve.formats.file_set import errors_naming, peek_at_object


def snapshot_in(folder: Path) -> Path | None:
    """The main branch's files, if this is one of the hub cache's models--ORG--REPO folders."""
    if not (snapshots := sorted(folder.glob("snapshots/*/"))):
        return None
    with errors_naming(main := folder / "refs" / "main"):
        commit = main.read_text().strip() if main.exists() else ""
    if COMMIT.fullmatch(commit) or len(snapshots) == 1:
        return folder / "snapshots" / commit if COMMIT.fullmatch(commit) else snapshots[0]
    raise InvalidVocabulary(f"{folder} has several snapshots and no main branch", remedy="give one of those folders")


def base_of_adapter(folder: Path) -> str | None:
    """The model that a LoRA adapter was trained on. An adapter that has a vocabulary of its own uses that instead."""
    if not (config := folder / ADAPTER_FILE).exists() or holds_vocabulary(folder):
        return None
    with errors_naming(config):
        return get(peek_at_object(config), "base_model_name_or_path", str)
