"""tokenizers builds a pipeline from random components; tokenserve must agree, or refuse for a known reason."""

import base64
import itertools
import json
import random
from functools import cache

import pytest
import tokenizers
import tokenserve
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from tokenizers import AddedToken, Regex, decoders, models, normalizers, pre_tokenizers, processors
from tokenserve.engine.patterns import known
from tokenserve.errors import UnencodableText, UnsupportedVocabulary

from tests.engine.cuts import assert_every_cut_is_safe
from tests.references import hub_file, unless_it_panics
from tests.texts import FRAGMENTS, awkward_text

flag = st.booleans()
behavior = st.sampled_from(["removed", "isolated", "contiguous", "merged_with_previous", "merged_with_next"])
scheme = st.sampled_from(["always", "first", "never"])
marker = st.sampled_from("▁_")
short = st.sampled_from([" ", "a", "▁", "ab", "  ", "é", "``", "#", "a very long replacement"])
regex = st.sampled_from(
    [
        " {2,}",
        r"\s+",
        r"\p{N}{1,3}",
        r"\w",
        "a|b+",
        r"(?<=a)\S",
        r"^\s",
        r"\s$",
        r"\b",
        "a*",
        known.LLAMA3,
        known.DEEPSEEK,
    ]
)
MATCH_EMPTY_TEXT = (r"\b", "a*")
pattern = st.one_of(short, regex.map(Regex))
SPECIAL = ["<s>", "</s>", "[X]", "ab", " a", "É", "<s><s>"]


@cache
def charsmap():
    return base64.b64decode(json.loads(hub_file("t5-small").read_text())["normalizer"]["precompiled_charsmap"])


def simple(module, names):
    return st.sampled_from(names.split()).map(lambda name: getattr(module, name)())


normalizer = st.one_of(
    simple(normalizers, "NFC NFD NFKC NFKD Lowercase StripAccents Nmt ByteLevel"),
    simple(normalizers, "NFC NFD NFKC NFKD"),
    st.builds(normalizers.BertNormalizer, flag, flag, st.none() | flag, flag),
    st.builds(normalizers.Strip, flag, flag),
    st.builds(normalizers.Replace, pattern, short | st.just("")),
    st.builds(normalizers.Prepend, short),
    st.builds(lambda: normalizers.Precompiled(charsmap())),
)
splitter = st.one_of(
    simple(pre_tokenizers, "BertPreTokenizer Whitespace WhitespaceSplit UnicodeScripts"),
    st.builds(pre_tokenizers.ByteLevel, add_prefix_space=flag, use_regex=flag),
    st.builds(pre_tokenizers.Metaspace, marker, scheme, flag),
    st.builds(pre_tokenizers.Split, pattern | st.just(""), behavior, flag),
    st.builds(pre_tokenizers.Punctuation, behavior),
    st.builds(pre_tokenizers.Digits, flag),
    st.builds(pre_tokenizers.CharDelimiterSplit, st.sampled_from("a ▁")),
    st.builds(pre_tokenizers.FixedLength, st.integers(1, 5)),
)
decoder = st.one_of(
    simple(decoders, "ByteLevel ByteFallback Fuse BPEDecoder"),
    st.builds(decoders.Metaspace, marker, scheme),
    st.builds(decoders.WordPiece, st.sampled_from(["##", ""]), flag),
    st.builds(decoders.Replace, pattern, short),
    st.builds(decoders.Strip, st.sampled_from(" a"), st.integers(0, 2), st.integers(0, 1)),
    st.builds(decoders.CTC, st.just("a"), st.just("b"), flag),
)
trimmer = st.builds(processors.ByteLevel, add_prefix_space=flag, trim_offsets=flag)
template = st.one_of(
    st.just(processors.BertProcessing(("</s>", 2), ("<s>", 1))),
    st.builds(processors.RobertaProcessing, st.just(("</s>", 2)), st.just(("<s>", 1)), flag, flag),
    st.builds(
        processors.TemplateProcessing,
        st.sampled_from(["$A", "<s> $A:1 </s>", "$A <s> $A"]),
        st.sampled_from(["$A $B:1", "$B:2 <s>:3 $A </s>"]),
        st.just([("<s>", 1), ("</s>", 2)]),
    ),
)
processor = st.one_of(st.none(), trimmer, template, st.tuples(trimmer, template).map(list).map(processors.Sequence))
added_token = st.builds(
    AddedToken, st.sampled_from(SPECIAL), single_word=flag, lstrip=flag, rstrip=flag, normalized=flag, special=flag
)


@st.composite
def model(draw):
    seeded = random.Random(draw(st.integers(0, 1000)))
    common = list("abes ▁_Ġ1e\u0301é'")
    chars = sorted({*common, *"".join(FRAGMENTS), *pre_tokenizers.ByteLevel.alphabet()})
    chars = [char for char in chars if char in common or seeded.random() < 0.9] if draw(flag) else chars
    fallback = draw(flag)
    tokens = ["<unk>", "<s>", "</s>", *[f"<0x{byte:02X}>" for byte in range(draw(st.sampled_from([0, 230, 256])))]]
    words = ["".join(seeded.choices(common, k=seeded.randint(2, 4))) for _ in range(150)]
    kind = draw(st.sampled_from(["bpe", "bpe", "wordpiece", "unigram"]))
    if kind == "unigram":
        scored = [(token, -seeded.choice([1, 2, 3, 1 + 9 * seeded.random()])) for token in tokens + chars + words]
        return models.Unigram(scored, 0, fallback)
    prefix = draw(st.sampled_from(["", "", "##"]))
    if kind == "wordpiece":
        tokens += [mark + token for mark in ("", prefix) for token in chars + words]
        limit = draw(st.sampled_from([4, 100]))
        return models.WordPiece(
            numbered(tokens), unk_token="<unk>", continuing_subword_prefix=prefix, max_input_chars_per_word=limit
        )
    suffix = draw(st.sampled_from(["", "", "</w>"]))
    affixes = list(itertools.product({"", prefix}, {"", suffix}))
    tokens += sorted(before + char + after for char in chars for before, after in affixes)
    pool, merges = sorted(before + char + after for char in common for before, after in affixes), []
    for _ in range(200):
        left, right = seeded.choice(pool), seeded.choice(pool)
        if right.startswith(prefix) and len(left + right) < 14:
            merges.append((left, right))
            pool.append(left + right[len(prefix) :])
    if draw(flag):
        seeded.shuffle(merges)
    options = {"unk_token": "<unk>"} if draw(flag) else {}
    return models.BPE(
        numbered(tokens + pool + words),
        merges,
        continuing_subword_prefix=prefix,
        end_of_word_suffix=suffix,
        fuse_unk=draw(flag),
        byte_fallback=fallback,
        ignore_merges=draw(flag),
        **options,
    )


def numbered(tokens):
    return {token: id for id, token in enumerate(dict.fromkeys(tokens))}


@st.composite
def pipeline(draw):
    built = tokenizers.Tokenizer(draw(model()))
    built.normalizer = normalizers.Sequence(draw(st.lists(normalizer, max_size=3)))
    built.pre_tokenizer = pre_tokenizers.Sequence(draw(st.lists(splitter, max_size=3)))
    if draw(flag) or draw(flag):
        built.decoder = decoders.Sequence(draw(st.lists(decoder, max_size=3)))
    if post_processor := draw(processor):
        built.post_processor = post_processor
    tokens = draw(st.lists(added_token, max_size=3, unique_by=lambda token: token.content))
    assume(unless_it_panics(built.add_tokens, tokens) is not None)
    return built.to_str()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("pipeline") / "tokenizer.json"


@settings(max_examples=settings().max_examples * 2)
@given(pipeline(), st.lists(awkward_text(SPECIAL * 2, 12), min_size=2, max_size=4), st.integers(0, 1 << 30))
def test_pipeline(path, document, texts, seed):
    path.write_text(document)
    try:
        ours = tokenserve.load(path)
    except UnsupportedVocabulary as refusal:
        assert any(reason in refusal.message for reason in reasons_to_refuse(document)), refusal.message
        assume(False)
    reference, seeded = tokenizers.Tokenizer.from_str(document), random.Random(seed)
    special = set(ours.special_tokens.values())
    texts = texts + ["".join(seeded.choices([*FRAGMENTS, *"abes  " * 12, *SPECIAL], k=k)) for k in (3, 8, 8, 20, 90)]
    for text, other in itertools.pairwise(texts):
        second, add, parse = seeded.choice([None, other]), seeded.random() < 0.5, seeded.random() < 0.7
        reference.encode_special_tokens = not parse
        limit = seeded.choice([None, None, 6, 11])
        reference.enable_truncation(limit) if limit else reference.no_truncation()
        expected = unless_it_panics(reference.encode, text, second, add_special_tokens=add)
        if expected is None:
            continue
        from_text = {id for id, added in zip(expected.ids, expected.special_tokens_mask, strict=True) if not added}
        if not parse and (special & from_text or limit):
            continue
        options = {"add_special_tokens": add, "parse_special_tokens": parse}
        found = ours.tokenize(text, second, offsets="char", max_tokens=limit, **options)
        assert found.ids.tolist() == expected.ids, text
        assert ours.tokenize(text, second, max_tokens=limit, **options).ids.tolist() == expected.ids, text
        if not spells_affixes_in_bytes(ours):
            assert found.offsets == expected.offsets, text
        if second is not None:
            assert found.type_ids.tolist() == expected.type_ids
        elif limit is None:
            assert ours.count(text, **options) == len(expected.ids)
            assert ours.encode(text, **options).tolist() == expected.ids
            explained = [id for word in ours.explain(text, nbest=1, parse_special_tokens=parse) for id in word.ids]
            assert explained == ids_of_words(reference, text), text
        skip = seeded.random() < 0.5
        if (decoded := unless_it_panics(reference.decode, expected.ids, skip)) is not None:
            assert ours.decode(expected.ids, skip_special_tokens=skip) == decoded
            stream = ours.stream_decoder(skip_special_tokens=skip)
            assert "".join(map(stream.feed, expected.ids)) + stream.finish() == decoded


@given(pipeline(), st.integers(0, 1 << 30))
def test_cuts_and_batches_of_any_pipeline(path, document, seed):
    path.write_text(document)
    try:
        ours, seeded = tokenserve.load(path), random.Random(seed)
    except UnsupportedVocabulary:
        assume(False)
    texts = ["".join(seeded.choices([*FRAGMENTS, *"abes  ,1" * 25, *SPECIAL * 2], k=k)) for k in (0, 3, 9, 60, 60)]
    options = {"add_special_tokens": seeded.random() < 0.5, "parse_special_tokens": seeded.random() < 0.7}
    assert list(ours.encode_batch(texts, **options)) == [ours.encode(text, **options) for text in texts]
    pairs = [ours.tokenize(*pair, max_tokens=11, **options) for pair in itertools.pairwise(texts)]
    assert list(ours.encode_batch(texts[:-1], texts[1:], max_tokens=11, **options).encodings()) == pairs
    for text in texts:
        assert_every_cut_is_safe(ours, text, seeded.choice([1, 2, 5]), **options)


def reasons_to_refuse(document):
    """The known limits that a pipeline meets, judged by tokenizers alone. Any other refusal is a fault."""
    reference = tokenizers.Tokenizer.from_str(document)
    for step in json.loads(document)["normalizer"]["normalizers"]:
        if step["type"] == "Replace" and step["content"] and step["pattern"].get("Regex") in MATCH_EMPTY_TEXT:
            yield "pattern can match empty text"
    added = reference.get_added_tokens_decoder().values()
    spellings = [reference.normalizer.normalize_str(token.content) for token in added if token.normalized]
    if "" in spellings:
        yield "normalizes to nothing"
    if len(set(spellings)) < len(spellings):
        yield "normalizes to the same text as another"


def ids_of_words(reference, text):
    """The text's ids before the post-processor, which can repeat them."""
    processor, reference.post_processor = reference.post_processor, None
    ids = reference.encode(text).ids
    reference.post_processor = processor
    return ids


def spells_affixes_in_bytes(tokenizer):
    """tokenizers' offsets then run past the word, and even past the text."""
    model = tokenizer.compiled.pipeline.model
    return model.algorithm == "bpe" and model.byte_fallback and bool(model.prefix or model.suffix)


def test_a_unigram_without_an_unknown_token_refuses_what_it_cannot_spell(path):
    tokenizers.Tokenizer(models.Unigram([("a", -1.0)], None, False)).save(str(path))
    assert tokenserve.load(path).encode("aa").tolist() == [0, 0]
    with pytest.raises(UnencodableText, match="U\\+0062"):
        tokenserve.load(path).encode("ab")
