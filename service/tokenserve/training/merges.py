"""BPE and WordPiece. Both merge the best pair until the vocabulary is full; they differ in what is best."""

from dataclasses import dataclass

from tokenserve.base.fields import Json
from tokenserve.engine.byte_level import ALPHABET
from tokenserve.training.kernels.counting import Spelled, WordCounts
from tokenserve.training.kernels.merging import Merger
from tokenserve.training.options import Progress, TrainingOptions, require_room
from tokenserve.training.pipeline_config import UNKNOWN, PipelineConfig

CONTINUATION = "##"
MAX_WORD_CHARS = 100
MAX_TOKEN_CHARS = 1024
REPORT_EVERY = 256


@dataclass(frozen=True, slots=True)
class Learned:
    ids: dict[str, int]
    merges: list[tuple[str, str]]


def train_bpe(words: WordCounts, options: TrainingOptions, pipeline: PipelineConfig, progress: Progress) -> Json:
    learned = learn_merges(words, options, pipeline.reserved, progress)
    return {
        "type": "BPE",
        "dropout": None,
        "unk_token": None if options.kind == "bytes" else UNKNOWN,
        "continuing_subword_prefix": None,
        "end_of_word_suffix": None,
        "fuse_unk": False,
        "byte_fallback": pipeline.byte_fallback,
        "ignore_merges": False,
        "vocab": learned.ids,
        "merges": learned.merges,
    }


def train_wordpiece(words: WordCounts, options: TrainingOptions, pipeline: PipelineConfig, progress: Progress) -> Json:
    return {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": CONTINUATION,
        "max_input_chars_per_word": MAX_WORD_CHARS,
        "vocab": learn_merges(words, options, pipeline.reserved, progress).ids,
    }


def default_min_frequency(words: WordCounts, options: TrainingOptions) -> int:
    """The bare ratio favours pairs seen once or twice, so it must choose among pairs that earn their place."""
    if options.kind == "wordpiece" and options.score == "ratio":
        return max(2, words.total // (4 * options.vocab_size))
    return 1


def learn_merges(words: WordCounts, options: TrainingOptions, reserved: list[str], progress: Progress) -> Learned:
    prefix = CONTINUATION if options.kind == "wordpiece" else ""
    if options.kind == "bytes":
        first = later = {chr(byte): spelling for byte, spelling in enumerate(ALPHABET)}
    else:
        first = {char: char for char in words.alphabet()}
        later = {char: prefix + char for char in words.alphabet(after_first=True)}
    tokens = list(dict.fromkeys([*reserved, *first.values(), *later.values()]))
    require_room(options.vocab_size, len(reserved), len(tokens) - len(reserved))
    ids = {token: id for id, token in enumerate(tokens)}
    first_ids, later_ids = ({char: ids[token] for char, token in symbols.items()} for symbols in (first, later))
    min_frequency = options.min_frequency or default_min_frequency(words, options)
    spelled = Spelled(words, first_ids, later_ids, in_bytes=options.kind == "bytes")
    merger = Merger(spelled, options.vocab_size, options.score if prefix else "count", min_frequency)
    merges: dict[tuple[str, str], None] = {}
    while len(tokens) < options.vocab_size:
        if (best := merger.best()) is None:
            if options.min_frequency or min_frequency == 1:
                break
            min_frequency //= 2
            merger.lower_min_count(min_frequency)
            continue
        left, right = tokens[best[0]], tokens[best[1]]
        made = left + right[len(prefix) :]
        if ids.get(made, len(reserved)) < len(reserved) or len(made) > MAX_TOKEN_CHARS:
            merger.ban_best()
            continue
        if ids.setdefault(made, len(tokens)) == len(tokens):
            tokens.append(made)
        merges[left, right] = None
        merger.merge_best(ids[made])
        if len(tokens) % REPORT_EVERY == 0:
            progress("Merging", len(tokens), options.vocab_size)
    return Learned(ids, list(merges))
