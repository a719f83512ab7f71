"""Where a vocabulary's files are, what reading them gave, and whether that still holds."""

from time import time_ns

from tokenserve.base.file_stamps import Stamp, stamp_of
from tokenserve.base.frozen import frozen
from tokenserve.catalog.hub import Download
from tokenserve.catalog.sources import Source, resolve
from tokenserve.catalog.vocabularies import PinnedFiles, VocabularySpec, read_files
from tokenserve.errors import TokenserveError
from tokenserve.model.registry import LOAD_ERRORS

# Some file systems keep times to the second.
CLOCK_STEP_NS = 1_000_000_000


@frozen
class Location:
    """Where a spec leads just now. A hub cache folder, or a name in Ollama's store, may lead elsewhere tomorrow."""

    spec: VocabularySpec
    named: Source
    holder: Source  # What has the files. For an adapter on disk, that is its base model.

    @property
    def key(self) -> str:
        """It is the same for all locations that would give the same reading, such as a model and its adapters."""
        holder, spec = self.holder, self.spec
        on_hub = holder.entry and holder.entry.name, holder.repository, holder.revision, holder.inside
        return repr((holder.path, holder.stored, on_hub, spec.read_options, spec.chat_template))


@frozen
class LoadResult:
    reading: PinnedFiles
    stamps: list[Stamp | None] | None  # None if a file may have been written while it was read.

    def is_current(self, location: Location) -> bool:
        """Whether reading again would give the same. The hub is not asked whether a branch has moved."""
        return self.stamps == _stamps(location, self.reading)


def locate(spec: VocabularySpec) -> Location | TokenserveError:
    """It downloads nothing, and reads only small files."""
    try:
        source = resolve(spec.source)
        return Location(spec, source, (source.path and source.base(Download(source.path))) or source)
    except LOAD_ERRORS as error:
        return _bare(error)


def load(location: Location, offline: bool) -> LoadResult | TokenserveError:
    started = time_ns()
    try:
        reading = read_files(location.holder, location.spec, offline)
    except LOAD_ERRORS as error:
        return _bare(error)
    stamps = _stamps(location, reading)
    is_settled = all(stamp is None or stamp.changed_at_ns < started - CLOCK_STEP_NS for stamp in stamps)
    return LoadResult(reading, stamps if is_settled else None)


def _stamps(location: Location, reading: PinnedFiles) -> list[Stamp | None]:
    # A folder of further chat templates may gain its first one.
    inner_folders = sorted(location.holder.path.glob("*/")) if location.holder.path else []
    return [*reading.files.stamps(), *map(stamp_of, inner_folders)]


def _bare(error: TokenserveError) -> TokenserveError:
    """Its traceback, and that of its cause, would keep the whole of a parsed file."""
    error.__traceback__ = error.__context__ = None
    return error
