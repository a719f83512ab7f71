"""What reading a vocabulary's files gave, and whether that still holds."""

from dataclasses import dataclass
from time import time_ns

from tokenserve.catalog.sources import resolve
from tokenserve.catalog.vocabularies import Reading, VocabularySpec, read_files
from tokenserve.errors import TokenserveError
from tokenserve.library.snapshot import LOAD_ERRORS
from tokenserve.stamps import Stamp, stamp_of

# Some file systems keep times to the second.
CLOCK_STEP_NS = 1_000_000_000


@dataclass(frozen=True, slots=True)
class Finding:
    outcome: Reading | TokenserveError
    stamps: list[Stamp | None] | None = None  # None if a file may have been written while it was read.

    def is_current(self, spec: VocabularySpec) -> bool:
        """Whether reading again would give the same. The hub is not asked whether a branch has moved."""
        if isinstance(self.outcome, TokenserveError) or self.stamps != _stamps(self.outcome):
            return False
        try:
            # A hub cache folder, or a name in Ollama's store, may now lead to other files.
            return resolve(spec.source) == self.outcome.source
        except LOAD_ERRORS:
            return False


def find(spec: VocabularySpec, offline: bool) -> Finding:
    started = time_ns()
    try:
        reading = read_files(spec, offline)
    except LOAD_ERRORS as error:
        # Its traceback, and that of its cause, hold the whole of the parsed file.
        error.__traceback__ = error.__context__ = None
        return Finding(error)
    stamps = _stamps(reading)
    is_settled = all(stamp is None or stamp.changed_at_ns < started - CLOCK_STEP_NS for stamp in stamps)
    return Finding(reading, stamps if is_settled else None)


def _stamps(reading: Reading) -> list[Stamp | None]:
    # An adapter's folder is not among its base model's files.
    path = reading.source.path
    own = [path, path / "adapter_config.json"] if path else []
    return [*reading.files.stamps(), *map(stamp_of, own)]
