"""Makes the same generated calls and changes on an accelerated tokenizer and on a plain one, and compares all of it."""

import copy
import importlib.util
import logging
import pickle
import random
import warnings
from collections import Counter
from contextlib import contextmanager

import numpy
import tokenizers
import tokenserve
from tokenizers import AddedToken, Regex, models, normalizers, pre_tokenizers, processors, trainers
from transformers import BatchEncoding

from tests.texts import FRAGMENTS, PROSE

WORDS = PROSE.split()
NEW_TOKENS = ["<new>", "[X]", "ab", " a", "É", "Tide", "the", "<s>", "[MASK]", "<mask>", "中文", "  ", "<new><new>"]
TENSORS = ["np", "np", "pt"] if importlib.util.find_spec("torch") else ["np"]
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {% if m.role == 'assistant' %}{% generation %}{{ m.content }}"
    "{% endgeneration %}{% else %}{{ m.content }}{% endif %}{{ eos_token }}\n{% endfor %}"
)
ENCODING_FIELDS = "ids type_ids tokens offsets word_ids sequence_ids attention_mask special_tokens_mask n_sequences"
ODD_INPUTS = [
    *("", " ", [], [""], ["", ""], [[]], [[], []], [[""]], (), ("a", "b"), [("a", "b"), "c"], ["c", ("a", "b")]),
    *([["a"]], [["a", "b", "c"]], [(["a"], ["b"])], [["a"], "b"], ["a", None], ["a", 1], [1, 2], 5, b"a", {"a": "b"}),
    *("a\ud800", ["a", "🦊\udc00"], [["\ud83e\udd8a"]], numpy.array(["a", "b"]), numpy.str_("a"), [numpy.str_("a")]),
]
ODD_OPTIONS = {
    "add_special_tokens": [0, 1, None, numpy.True_],
    "padding": ["wide", 1, None],
    "truncation": ["some", 1],
    "max_length": [0, 1, 2, 3, -1, 8.0, "8", True, numpy.int64(8)],
    "stride": [-1, 50, None, 1.0, False],
    "is_split_into_words": [True, False, 1, None],
    "pad_to_multiple_of": [0, -2, 4.0],
    "padding_side": ["up", ""],
    "return_tensors": ["pt", "mlx", "tf", "", False],
    "return_attention_mask": [0, "yes"],
    "return_overflowing_tokens": [1, None],
    "split_special_tokens": [True, True, None, 0],
    "sanitize_control_tokens": [True, False],
    "tokenizer_kwargs": [{"padding": True}, {"text": "a"}],
    "max_target_length": [5],
    "unheard_of": [1],
}


def described(value):
    """Plain data that is equal only if the values, their types and their order are."""
    if isinstance(value, BatchEncoding | dict):
        return type(value), [(key, described(item)) for key, item in value.items()]
    if isinstance(value, tokenizers.Encoding):
        return [getattr(value, field) for field in ENCODING_FIELDS.split()], described(value.overflowing[:5])
    if isinstance(value, numpy.ndarray):
        flags = value.flags.writeable, value.flags.c_contiguous, value.flags.owndata
        return value.dtype, value.shape, flags, described(value.tolist())
    if hasattr(value, "is_contiguous"):
        return value.dtype, value.shape, value.device, value.stride(), value.tolist()
    if isinstance(value, list | tuple) and not all(type(item) is int for item in value):
        return type(value), list(map(described, value))
    return type(value), copy.copy(value)


def outcome(action, *arguments):
    """What the action returned, and a description of that or of its error, with what it warned of and logged."""
    logged, result = [], None
    handler, logger = logging.Handler(), logging.getLogger("transformers")
    handler.emit = lambda record: logged.append(record.getMessage())
    earlier = logger.handlers, logger.level
    logger.handlers = [handler]
    logging.Logger.warning_once.cache_clear()  # transformers adds this, and the twins would share its memory.
    logger.setLevel(logging.WARNING)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            result = action(*arguments)
            found = "returned", described(result)
        except BaseException as error:
            if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
                raise
            found = type(error).__name__, str(error)
        finally:
            logger.handlers = earlier[0]
            logger.setLevel(earlier[1])
    return result, (*found, logged, [(warning.category, str(warning.message)) for warning in warned])


@contextmanager
def counting_backend_calls():
    """Yields a list that gets an item whenever any Rust backend is asked to encode."""
    calls, originals = [], {name: getattr(tokenizers.Tokenizer, name) for name in ("encode", "encode_batch")}

    def counted(original):
        return lambda *arguments, **options: calls.append(1) or original(*arguments, **options)

    for name, original in originals.items():
        setattr(tokenizers.Tokenizer, name, counted(original))
    try:
        yield calls
    finally:
        for name, original in originals.items():
            setattr(tokenizers.Tokenizer, name, original)


def common_calls(tokenizer):
    """What must never be left to the Rust backend. Each is a call that one of the usual libraries makes."""
    texts, padding = ["The tide came in.", PROSE, "a"], tokenizer.pad_token is not None
    cut = {"truncation": True, "max_length": 24}
    windows = {"truncation": "only_second", "max_length": 48, "stride": 8, "return_overflowing_tokens": True}
    answers = tokenizer(["Who?"] * 3, texts, padding=padding and "max_length", return_offsets_mapping=True, **windows)
    tagged = tokenizer([WORDS, ["a"]], is_split_into_words=True, **cut)
    return [
        *(tokenizer(text) for text in ("", "tide", texts, [("a", "b"), ("c", "d")])),
        *(tokenizer(texts, padding=padding, return_tensors=kind, **cut) for kind in TENSORS if padding),
        tokenizer(texts, text_target=texts, return_special_tokens_mask=True, return_length=True, **cut),
        tokenizer.encode(PROSE, add_special_tokens=False),
        tokenizer.apply_chat_template([{"role": "user", "content": "Hi"}], chat_template=TEMPLATE),
        (answers, answers.sequence_ids(2), answers.char_to_token(1, 5, 1), answers.is_fast, answers.n_sequences),
        (tagged, tagged.word_ids(0)),
    ]


def random_text(seeded, special, longest=30):
    pool = seeded.choice([WORDS, WORDS, [*FRAGMENTS, *special * 4, *NEW_TOKENS, *WORDS[:30]]])
    return seeded.choice(["", " ", " "]).join(seeded.choices(pool, k=seeded.choice([0, 1, 2, 5, 5, 12, longest])))


def random_inputs(seeded, special):
    """`text`, `text_pair` and whether they are split into words."""
    is_split, count = seeded.random() < 0.25, seeded.choice([None, None, 1, 2, 4])

    # tokenizers builds every pairing of two texts' windows, even unasked, so long pairs would take gigabytes.
    has_pair = seeded.random() < 0.4

    def one():
        text = random_text(seeded, special, 8 if has_pair else 30)[: 50 if has_pair else None]
        return seeded.choice([list, list, tuple])(text.split(" ") if text else []) if is_split else text

    def side():
        return one() if count is None else seeded.choice([list, list, tuple])(one() for _ in range(count))

    text, pair = side(), side() if has_pair else None
    if count and pair and seeded.random() < 0.2:
        text, pair = list(map(seeded.choice([list, tuple]), zip(text, pair, strict=True))), None
    if seeded.random() < 0.06:
        text = seeded.choice(ODD_INPUTS)
    if seeded.random() < 0.03:
        pair = seeded.choice(ODD_INPUTS)
    return text, pair, is_split


def random_options(seeded, has_pair):
    flags = "token_type_ids attention_mask special_tokens_mask offsets_mapping length"
    choices = {f"return_{flag}": [True, True, False] for flag in flags.split()} | {
        "add_special_tokens": [True, False],
        "padding": [True, True, "longest", "max_length", "do_not_pad"],
        "pad_to_multiple_of": [None, 1, 4, 8],
        "padding_side": ["left", "right"],
        "return_tensors": TENSORS,
        "verbose": [True, False],
    }
    options = {name: seeded.choice(values) for name, values in choices.items() if seeded.random() < 0.35}
    if seeded.random() < 0.5 or options.get("padding") == "max_length":
        options["max_length"] = seeded.choice([5, 6, 8, 8, 16, 16, 24, 33, 64])
        strategies = [True, True, None, False, "longest_first", "only_first", *["only_second"] * (1 + 2 * has_pair)]
        options["truncation"] = seeded.choice(strategies)
    elif seeded.random() < 0.2:
        options["truncation"] = True
    if seeded.random() < 0.25:
        options |= {"return_overflowing_tokens": seeded.random() < 0.9, "stride": seeded.choice([0, 0, 1, 2, 5])}
    if seeded.random() < 0.15:
        name = seeded.choice(list(ODD_OPTIONS))
        options[name] = seeded.choice(ODD_OPTIONS[name])
    return options


def random_call(seeded, special):
    """A method's name, its arguments and its options."""
    text, pair, is_split = random_inputs(seeded, special)
    options = ({"is_split_into_words": True} if is_split else {}) | random_options(seeded, pair is not None)
    match seeded.choice(["call"] * 7 + ["encode", "tokenize", "tokenize", "chat", "target"]):
        case "call":
            return "__call__", (text, pair), options
        case "target":
            targets = {"text_target": text, "text_pair_target": pair}
            return "__call__", (seeded.choice([None, random_text(seeded, special)]),), options | targets
        case "chat":
            chat = [{"role": role, "content": random_text(seeded, special)} for role in ("user", "assistant")]
            kept = {name: options[name] for name in ("padding", "truncation", "max_length") if name in options}
            kept |= {"return_assistant_tokens_mask": seeded.random() < 0.5, "chat_template": TEMPLATE}
            return "apply_chat_template", (seeded.choice([chat, [chat, chat[:1]]]),), kept
        case name:
            return name, (text, pair), options if name == "encode" or seeded.random() < 0.3 else {}


def random_question(seeded):
    """Something to ask of a result."""
    row, at = seeded.choice([0, 0, 0, 1, 2, -1, 9, None]), seeded.choice([*range(12), -1, 1 << 40])
    side = seeded.choice([0, 0, 1, 1, 2])
    questions = {
        "word_ids": lambda result: result.word_ids(row),
        "sequence_ids": lambda result: result.sequence_ids(batch_index=row),
        "tokens": lambda result: result.tokens(row),
        "first tokens": lambda result: result.tokens(),
        "char_to_token": lambda result: result.char_to_token(row, at, sequence_index=side),
        "each char_to_token": lambda result: [result.char_to_token(char) for char in range(25)],
        "is_fast": lambda result: (result.is_fast, result.n_sequences),
    }
    if seeded.random() < 0.3:
        questions = {
            "encodings": lambda result: result.encodings,
            "item": lambda result: (result[row], result[:1]),
            "words": lambda result: (result.word_to_tokens(row, at, side), result.char_to_word(row, at, side)),
            "chars": lambda result: (result.token_to_chars(row, at), result.token_to_sequence(row, at)),
            "pickle": lambda result: pickle.loads(pickle.dumps(result)).encodings,
            "copies": lambda result: [
                made(result).word_ids() for made in (copy.copy, copy.deepcopy, type(result).copy)
            ],
            "edit": lambda result: (copy.copy(result)[0].truncate(2), result.word_ids(), result.tokens()),
            "clear": lambda result: (result["input_ids"].clear(), result.tokens()),
        }
    name = seeded.choice(list(questions))
    return (name, row, at, side), questions[name]


def random_normalizer(seeded):
    flags = [seeded.random() < 0.5 for _ in range(4)]
    steps = [normalizers.NFKC(), normalizers.NFD(), normalizers.Lowercase(), normalizers.BertNormalizer(*flags)]
    steps += [normalizers.Strip(*flags[:2]), normalizers.Replace(" ", "▁"), normalizers.Replace(Regex(" {2,}"), " ")]
    steps += [normalizers.Prepend("▁"), normalizers.StripAccents()]
    return seeded.choice([None, *steps, *[normalizers.Sequence(seeded.sample(steps, 2))] * 4])


def random_pre_tokenizer(seeded):
    flag, scheme = seeded.random() < 0.5, seeded.choice(["always", "first", "never"])
    steps = [pre_tokenizers.ByteLevel(flag), pre_tokenizers.Metaspace("▁", scheme, flag), pre_tokenizers.Digits(flag)]
    steps += [pre_tokenizers.Whitespace(), pre_tokenizers.BertPreTokenizer(), pre_tokenizers.Punctuation()]
    steps += [pre_tokenizers.Split(Regex(r"\s+"), "merged_with_next"), pre_tokenizers.FixedLength(3)]
    steps += [pre_tokenizers.CharDelimiterSplit("e")]
    return seeded.choice([None, *steps, *[pre_tokenizers.Sequence(seeded.sample(steps, 2))] * 4])


def random_post_processor(seeded):
    first, last, flags = ("<s>", 1), ("</s>", 2), [seeded.random() < 0.5 for _ in range(2)]
    single = seeded.choice(["$A", "<s> $A:1 </s>", "$A </s>:2", "<s> $A"])
    pair = seeded.choice(["$A $B:1", "$B:2 <s>:3 $A </s>", "<s> $A </s> $B </s>"])
    trimmer = processors.ByteLevel(add_prefix_space=flags[0], trim_offsets=flags[1])
    templates = [processors.BertProcessing(last, first), processors.RobertaProcessing(last, first, *flags)]
    templates += [processors.TemplateProcessing(single, pair, [first, last])] * 2
    steps = seeded.choice([[trimmer, seeded.choice(templates)]] * 3 + [[seeded.choice(templates), trimmer], []])
    return seeded.choice([None, trimmer, *templates, *[processors.Sequence(steps)] * 2])


MAKERS = {
    "normalizer": random_normalizer,
    "pre_tokenizer": random_pre_tokenizer,
    "post_processor": random_post_processor,
}
PROPERTY_VALUES = {
    **{"prepend": ["_"], "content": ["", "x"], "replacement": ["_"], "delimiter": ["a"], "length": [2]},
    **{"prepend_scheme": ["first", "never"], "behavior": ["removed", "contiguous"], "pattern": ["a"]},
    **{"sep": [("a", 5)], "cls": [("b", 6)], "single": ["$A", "$A:1"]},
}


def set_component(tokenizer, seeded):
    name = seeded.choice(list(MAKERS))
    setattr(tokenizer.backend_tokenizer, name, MAKERS[name](seeded))


def edit_component(tokenizer, seeded):
    name = seeded.choice(list(MAKERS))
    component = getattr(tokenizer.backend_tokenizer, name)
    if type(component).__name__ == "Sequence":
        if seeded.random() < 0.4:
            component[0] = MAKERS[name](seeded)
            return
        component = component[seeded.randrange(2)]
    members = vars(type(component)).items()
    if names := sorted(name for name, member in members if name[0] != "_" and hasattr(member, "__set__")):
        name = seeded.choice(names)
        setattr(component, name, seeded.choice(PROPERTY_VALUES.get(name) or [not getattr(component, name)]))


def add_tokens(tokenizer, seeded):
    flags = {name: seeded.random() < 0.35 for name in ("single_word", "lstrip", "rstrip", "normalized", "special")}
    token = AddedToken(seeded.choice(NEW_TOKENS), **flags)
    owner = seeded.choice([tokenizer, tokenizer.backend_tokenizer])
    if seeded.random() < 0.7:
        return owner.add_tokens([seeded.choice([token, token, token.content])])
    role = seeded.choice(["pad_token", "eos_token", "mask_token"])
    return owner.add_special_tokens({role: token} if owner is tokenizer else [token])


def set_attribute(tokenizer, seeded):
    sides, flags = ["left", "right"], [True, False]
    values = {"padding_side": sides, "truncation_side": sides, "add_bos_token": flags, "add_eos_token": flags}
    values |= {"pad_token": ["a", "<new>", tokenizer.eos_token], "eos_token": ["e"], "pad_token_id": [3]}
    values |= {"model_max_length": [7, 20, 0], "deprecation_warnings": [{}], "_pad_token_type_id": [0, 3]}
    values |= {"model_input_names": [["input_ids"], ["input_ids", "token_type_ids", "attention_mask"]]}
    values |= {"split_special_tokens": [True, False, False], "src_lang": ["de_DE"], "tgt_lang": ["fr_XX"]}
    name = seeded.choice(list(values))
    setattr(tokenizer, name, seeded.choice(values[name]))


def set_backend_option(tokenizer, seeded):
    backend = tokenizer.backend_tokenizer
    backend.enable_truncation(9, stride=1, direction="left")
    backend.enable_padding(length=11, pad_id=4)
    backend.encode_special_tokens = seeded.random() < 0.5


def change_model(tokenizer, seeded):
    backend, letters = tokenizer.backend_tokenizer, ["<unk>", *"abcdehinost▁Ġ", "th", "the", "##e"]
    ids = {token: id for id, token in enumerate(letters)}
    match seeded.choice(["replace", "replace", "edit", "train", "state", "backend"]):
        case "replace":
            scored = [(token, -1 - seeded.random()) for token in letters]
            made = [models.BPE(ids, [("t", "h"), ("th", "e")], unk_token="<unk>"), models.Unigram(scored, 0, False)]
            made += [models.WordPiece(ids, unk_token="<unk>"), models.WordLevel(ids, "<unk>")]
            backend.model = seeded.choice([*made, models.Unigram(scored, None, False)])
        case "edit":
            edits = {"fuse_unk": False, "ignore_merges": True, "max_input_chars_per_word": 3, "unk_token": "a"}
            name = seeded.choice([name for name in edits if hasattr(backend.model, name)])
            setattr(backend.model, name, edits[name])
        case "train" if isinstance(backend.model, models.BPE):
            trainer = trainers.BpeTrainer(vocab_size=9, special_tokens=["<unk>"], show_progress=False)
            tokenizers.Tokenizer(backend.model).train_from_iterator(["the", "the", "to", "th"], trainer)
        case "state":
            other = copy.deepcopy(backend)
            other.normalizer = random_normalizer(seeded)
            backend.__setstate__(other.__getstate__())
        case "backend":
            tokenizer._tokenizer = copy.deepcopy(backend)
    # Otherwise tokenizers' own answers would depend on which words each twin had happened to cache.
    getattr(backend.model, "_clear_cache", list)()


CHANGES = [*[set_component, edit_component, add_tokens, set_attribute] * 3, set_backend_option, change_model]


class Twins:
    def __init__(self, load, seed):
        self.fast, self.plain, self.seeded = tokenserve.accelerate(load()), load(), random.Random(seed)
        self.special = self.plain.all_special_tokens[:8]
        self.unread, self.history, self.counts = [], [], Counter()

    def run(self, steps, change_rate):
        """Returns how many calls there were of each outcome."""
        with counting_backend_calls() as self.backend_calls:
            for _ in range(steps):
                if self.seeded.random() >= change_rate:
                    self.call()
                    continue
                self.change()
                if has_no_answers(self.plain.backend_tokenizer):
                    assert not tokenserve.acceleration(self.fast)
                    break
            while self.unread:
                self.ask(*self.unread.pop())
        return self.counts

    def call(self):
        name, arguments, options = call = random_call(self.seeded, self.special)

        def make(tokenizer):
            given = copy.deepcopy(arguments)
            try:
                return getattr(tokenizer, name)(*given, **options)
            finally:  # A result must not depend on lists that its caller goes on to reuse.
                for each in given:
                    for inner in [*each, each] if isinstance(each, list) else []:
                        getattr(inner, "clear", list)()

        self.backend_calls.clear()
        fast, found = outcome(make, self.fast)
        used_backend = bool(self.backend_calls)
        plain, expected = outcome(make, self.plain)
        # A fault in tokenizers' own bookkeeping of offsets, where the engine has an answer, is not copied.
        if expected[0] == "PanicException" and "stride" not in expected[1] and found != expected:
            self.counts["tokenizers panicked"] += 1
            self.plain.deprecation_warnings = dict(self.fast.deprecation_warnings)
            return
        self.compare(found, expected, call)
        self.compare(settings_of(self.fast), settings_of(self.plain), call)
        self.counts["raised" if found[0] != "returned" else "on the backend" if used_backend else "on the engine"] += 1
        if isinstance(plain, BatchEncoding):
            self.ask(call, fast, plain) if self.seeded.random() < 0.5 else self.unread.append((call, fast, plain))

    def ask(self, call, fast, plain):
        for _ in range(3):
            name, question = random_question(self.seeded)
            self.compare(outcome(question, fast)[1], outcome(question, plain)[1], (name, call))

    def change(self):
        change, seed = self.seeded.choice(CHANGES), self.seeded.random()
        found, expected = (outcome(change, each, random.Random(seed))[1] for each in (self.fast, self.plain))
        self.history.append((change.__name__, seed))
        # An error's text can list tokens in the order of a hash table.
        size = None if expected[0] == "returned" else 1
        self.compare(found[:size], expected[:size], change.__name__)
        # To ask ends the pause that follows a rebuild, in which calls would only be left to the backend.
        if self.seeded.random() < 0.7:
            self.counts[tokenserve.acceleration(self.fast).reason or "accelerated after a change"] += 1

    def compare(self, found, expected, action):
        assert found == expected, {"action": action, "found": found, "expected": expected, "after": self.history}


def has_no_answers(backend):
    """tokenizers fills all memory if an added token normalizes to nothing, and picks at random if two are alike."""
    spellings = [
        backend.id_to_token(id) for id, token in backend.get_added_tokens_decoder().items() if token.normalized
    ]
    return "" in spellings or len(set(spellings)) < len(spellings)


def settings_of(tokenizer):
    backend = tokenizer.backend_tokenizer
    return backend.truncation, backend.padding, backend.encode_special_tokens, tokenizer.deprecation_warnings
