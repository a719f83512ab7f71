"""What to do with a corpus that has more different characters than the vocabulary has room for, as Chinese may."""

import re
import warnings
from itertools import accumulate

from tokenserve.engine.preprocessing import SPACE_MARKER
from tokenserve.training.corpus import TrainingWarning
from tokenserve.training.kernels.counting import WordCounts
from tokenserve.training.options import TrainingOptions, require_room
from tokenserve.training.pipeline_config import PipelineConfig

# The share of the text whose characters keep a token. It is the default of sentencepiece's character_coverage.
COVERAGE = 0.9995
# If even those do not fit, single characters get this share of the room, which gave the fewest tokens when tried.
SHARE_OF_ROOM = 0.5


def within_room(words: WordCounts, options: TrainingOptions, pipeline: PipelineConfig) -> WordCounts:
    """The words as they are if all their characters fit, and otherwise without the rarest."""
    if options.kind == "bytes":
        return words
    counts, room = words.alphabet(), options.vocab_size - len(pipeline.reserved)
    # WordPiece has a second token for a character that continues a word.
    later = words.alphabet(after_first=True) if options.kind == "wordpiece" else {}
    if len(counts) + len(later) <= room:
        return words
    # The marker is turned back into a space before bytes are joined, so it cannot be spelled in them.
    ranked = sorted(counts, key=lambda char: (char != SPACE_MARKER, -counts[char], char))
    total = sum(counts.values())
    covered = accumulate(map(counts.__getitem__, ranked))
    kept = next(number for number, count in enumerate(covered, 1) if count >= COVERAGE * total)
    if pipeline.byte_fallback and kept > room:
        kept = max(int(SHARE_OF_ROOM * room), 1)
    can_fall_back = not pipeline.byte_fallback and options.kind != "wordpiece"
    needed = kept + sum(char in later for char in ranked[:kept])
    require_room(options.vocab_size, len(pipeline.reserved), needed, can_fall_back)
    if not pipeline.byte_fallback:
        share = sum(map(counts.__getitem__, ranked[kept:])) / total
        loss = f"the {len(ranked) - kept:,} rarest characters, {share:.3%} of the text, do not fit and will be unknown"
        advice = "ask for a larger vocabulary" + ", or for byte_fallback" * can_fall_back
        warnings.warn(f"{loss}; to keep them, {advice}", TrainingWarning, stacklevel=4)
    return _without(words, ranked[kept:], drops_words=options.kind == "wordpiece")


def _without(words: WordCounts, chars: list[str], drops_words: bool) -> WordCounts:
    """No piece can span such a character, so it ends a word. To WordPiece, it makes the whole word unknown."""
    cut, rest = re.compile(f"[{re.escape(''.join(chars))}]"), WordCounts()
    for word, count in words.items():
        if len(parts := cut.split(word)) == 1 or not drops_words:
            for part in parts:
                rest.add(part, count)
    return rest
