"""Each normalizer and splitter as the compiled stages that carry it out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from tokenserve.engine import byte_level, preprocessing, unicode
from tokenserve.engine.kernels.chain.automaton import AutomatonMatcher
from tokenserve.engine.kernels.chain.matchers import RunMatcher
from tokenserve.engine.kernels.chain.stage import Stage
from tokenserve.engine.kernels.normalize.charsmap import ClusterRules, LongestRules, Rules
from tokenserve.engine.kernels.normalize.normal_forms import NormalForm
from tokenserve.engine.kernels.normalize.rewriters import (
    MAX_MAPPED_BYTES,
    ByteSpeller,
    CharMap,
    Prepender,
    Replacer,
    Stripper,
)
from tokenserve.engine.kernels.split.by_class import DROP, ISOLATE, RUN, ClassSplitter
from tokenserve.engine.kernels.split.splitters import (
    LengthSplitter,
    LongRunSplitter,
    MarkerSplitter,
    MatchSplitter,
    ScriptSplitter,
)
from tokenserve.engine.kernels.tables.char_classes import CharClasses
from tokenserve.engine.patterns import known
from tokenserve.engine.patterns.automaton import automaton_for
from tokenserve.engine.patterns.search import can_match_empty, matcher_for
from tokenserve.engine.patterns.syntax import parse
from tokenserve.engine.unicode import llama_cpp
from tokenserve.errors import UnsupportedVocabulary

DEEPSEEK_SPLITS = tuple(
    preprocessing.Split(preprocessing.Regex(source))
    for source in (known.DEEPSEEK_DIGITS, known.DEEPSEEK_CJK, known.DEEPSEEK)
)


def normalizer_stages(step: preprocessing.Normalizer) -> list[Stage]:
    match step:
        case preprocessing.NormalForm(form):
            return [_normal_form(form)]
        case preprocessing.Lowercase():
            return [CharMap(unicode.table("mappings")["lowercase"])]
        case preprocessing.StripAccents():
            return [CharMap({}, dropped=unicode.named("combining_mark"))]
        case preprocessing.Nmt():
            return [CharMap(unicode.table("mappings")["nmt"])]
        case preprocessing.SpellBytes():
            return [ByteSpeller(byte_level.ALPHABET)]
        case preprocessing.BertNormalizer():
            return _bert_normalizer(step)
        case preprocessing.FoldChars(lowercase, strip_accents):
            return [CharMap(llama_cpp.folded_chars(lowercase, strip_accents))]
        case preprocessing.Strip(left, right):
            return [Stripper(left, right)]
        case preprocessing.Replace(pattern, content):
            return [_replacer(pattern, content)]
        case preprocessing.Prepend(prefix):
            if not prefix:
                raise UnsupportedVocabulary("a Prepend normalizer with nothing to prepend is not supported")
            return [Prepender(prefix, "", False)]
        case preprocessing.Precompiled(charsmap):
            return [ClusterRules(Rules(charsmap), _grapheme_classes())]
        case preprocessing.SentencePieceNormalizer(charsmap, protected, space, prefix, suffix, collapse):
            symbols = [symbol.encode() for symbol in protected]
            if not charsmap and not collapse:
                return [LongestRules(Rules(b""), symbols, " ", prefix, suffix, False), CharMap({" ": space})]
            return [LongestRules(Rules(charsmap), symbols, space, prefix, suffix, collapse)]


def splitter_stages(splitters: Sequence[preprocessing.Splitter], keep_bytes: bool = False) -> list[Stage]:
    """With `keep_bytes`, a final ByteLevel does not spell the bytes, for a model that reads them as they are."""
    stages: list[Stage] = []
    if tuple(map(_as_published, splitters[: len(DEEPSEEK_SPLITS)])) == DEEPSEEK_SPLITS:
        # No digit is a CJK character, so those two cuts can swap places, and the scanner can make the second.
        scanner = known.KnownPattern("deepseek", digits_first=True).scanner()
        stages, splitters = [_splitter(DEEPSEEK_SPLITS[1]), scanner], splitters[len(DEEPSEEK_SPLITS) :]
    for index, step in enumerate(splitters):
        has_spaces = not (index and isinstance(splitters[index - 1], preprocessing.WhitespaceSplit))
        stages += _splitter_stages(step, not keep_bytes or index + 1 < len(splitters), has_spaces)
    return stages


def _splitter_stages(step: preprocessing.Splitter, spell_bytes: bool, has_spaces: bool) -> list[Stage]:
    whitespace = (unicode.named("whitespace"), DROP)
    stages: list[Stage] = []
    match step:
        case preprocessing.Split():
            stages.append(_splitter(step))
        case preprocessing.ByteLevel(add_prefix_space, use_regex):
            if add_prefix_space:
                stages.append(Prepender(" ", " ", False))
            if use_regex:
                stages.append(_splitter(preprocessing.Split(preprocessing.Regex(known.GPT2))))
            if spell_bytes:
                stages.append(ByteSpeller(byte_level.ALPHABET))
        case preprocessing.Metaspace(marker, "always", True) if not has_spaces:
            # This order gives the same words, and is quicker because the text has no markers yet to look at.
            stages += [MarkerSplitter(marker), Prepender(marker, marker, False)]
        case preprocessing.Metaspace(marker, prepend, split):
            # Prepending comes first, while a piece's position is still its place in the text.
            if prepend != "never":
                stages.append(Prepender(marker, marker + " ", prepend == "first"))
            if has_spaces:
                stages.append(_replacer(" ", marker))
            if split:
                stages.append(MarkerSplitter(marker))
        case preprocessing.MarkWords(marker):
            stages.append(Prepender(marker, "", False))
        case preprocessing.BertSplit():
            stages.append(ClassSplitter(CharClasses([(unicode.named("punctuation"), ISOLATE), whitespace])))
        case preprocessing.WordsAndSymbols():
            stages.append(ClassSplitter(CharClasses([(unicode.named("word"), RUN), whitespace])))
        case preprocessing.WhitespaceSplit():
            stages.append(ClassSplitter(CharClasses([whitespace])))
        case preprocessing.Digits(individual):
            digits = RunMatcher(unicode.named("numeric"), 1, 1)
            stages.append(MatchSplitter(digits, "Isolated" if individual else "Contiguous", False))
        case preprocessing.Punctuation(behavior):
            stages.append(MatchSplitter(RunMatcher(unicode.named("punctuation"), 1, 1), behavior, False))
        case preprocessing.ScriptSplit():
            groups = enumerate(unicode.table("script_groups").values(), 1)
            stages.append(ScriptSplitter(CharClasses((edges, number) for number, edges in groups)))
        case preprocessing.FixedLength(length):
            stages.append(LengthSplitter(length))
        case preprocessing.LongRuns(length):
            spaces = unicode.union(unicode.named("whitespace"), unicode.of_chars("\x1c\x1d\x1e\x1f"))
            stages.append(LongRunSplitter(CharClasses([(spaces, 1)]), length))
    return stages


def _as_published(step: preprocessing.Splitter) -> preprocessing.Splitter:
    if isinstance(step, preprocessing.Split) and isinstance(step.pattern, preprocessing.Regex):
        return replace(step, pattern=replace(step.pattern, source=known.with_escapes(step.pattern.source)))
    return step


def _known_pattern(step: preprocessing.Split) -> known.KnownPattern | None:
    if isinstance(step.pattern, preprocessing.Regex) and (pattern := known.recognize(step.pattern)):
        keeps_only_matches = step.behavior == "Removed" and step.invert
        if step.behavior == "Isolated" or (keeps_only_matches and not pattern.leaves_gaps):
            return pattern
    return None


def _splitter(step: preprocessing.Split) -> Stage:
    if pattern := _known_pattern(step):
        return pattern.scanner()
    matcher, keeps_gaps = matcher_for(step.pattern), step.behavior == "Isolated"
    sets_matches_apart = keeps_gaps or (step.behavior == "Removed" and step.invert)
    if sets_matches_apart and isinstance(step.pattern, preprocessing.Regex) and isinstance(matcher, AutomatonMatcher):
        automaton = automaton_for(parse(step.pattern))
        if stage := automaton and automaton.splitter(keeps_gaps):
            return stage
    return MatchSplitter(matcher, step.behavior, step.invert)


def _replacer(pattern: preprocessing.Pattern, content: str) -> Stage:
    if isinstance(pattern, str) and len(pattern) == 1 and len(content.encode()) <= MAX_MAPPED_BYTES:
        return CharMap({pattern: content})
    if content and can_match_empty(pattern):
        # tokenizers loses track of text inserted at the very start, and later steps then repeat it.
        raise UnsupportedVocabulary("a Replace normalizer whose pattern can match empty text is not supported")
    return Replacer(matcher_for(pattern), content)


def _bert_normalizer(step: preprocessing.BertNormalizer) -> list[Stage]:
    stages: list[Stage] = []
    if step.clean_text or step.space_chinese:
        spaces = [chr(code) for pair in unicode.ranges(unicode.named("whitespace")) for code in range(*pair)]
        stages.append(
            CharMap(
                dict.fromkeys(spaces, " ") if step.clean_text else {},
                dropped=unicode.named("bert_control") if step.clean_text else (),
                spaced=unicode.named("bert_chinese") if step.space_chinese else (),
            )
        )
    if step.strip_accents:
        stages.append(_normal_form("NFD"))
    if step.strip_accents or step.lowercase:
        lowercase = unicode.table("mappings")["lowercase"] if step.lowercase else {}
        stages.append(CharMap(lowercase, dropped=unicode.named("bert_accent") if step.strip_accents else ()))
    return stages


def _normal_form(form: str) -> Stage:
    tables = unicode.table("normal_forms")
    decomposed = tables["canonical"] | (tables["compatible"] if "K" in form else {})
    return NormalForm(decomposed, tables["combining_class"], tables["composed"] if form.endswith("C") else {})


@cache
def _grapheme_classes() -> CharClasses:
    table = unicode.table("graphemes")
    return CharClasses((table[name], number) for number, name in enumerate(unicode.GRAPHEME_CLASSES, 1))
