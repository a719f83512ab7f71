"""Writes formats/classes/table.json: what each of transformers' tokenizer classes builds, and which one a folder gets.

It finds that out by loading each class from small folders, with every setting of the switches that the class takes.
Run it after upgrading transformers. With --check, it only says whether the table is up to date.
"""

import base64
import inspect
import json
import re
import sys
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

import transformers
from transformers import TokenizersBackend
from transformers.convert_slow_tokenizer import SLOW_TO_FAST_CONVERTERS
from transformers.models.auto import tokenization_auto as auto
from transformers.models.whisper import tokenization_whisper as whisper

Json = dict[str, Any]

OUTPUT = Path(__file__).parent.parent / "service" / "tokenserve" / "formats" / "auto_tokenizer" / "table.json"
ROLES = TokenizersBackend.SPECIAL_TOKENS_ATTRIBUTES
SWITCHES = (
    "add_prefix_space", "clean_text", "do_lower_case", "keep_accents", "legacy", "legacy_behaviour", "remove_space",
    "split_by_punct", "strip_accents", "tokenize_chinese_chars", "trim_offsets",
)  # fmt: skip
PADDING_SETTINGS = ("padding_side", "truncation_side", "model_input_names")
TOKEN_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")
# The probes' ids start here, so that they can be told from the ids that a class has written into its code.
FIRST_ID = 120
SPELLED = (".", "<|startoftranscript|>", "<|notimestamps|>", "en_XX", "eng_Latn", "__eng__", "[QUESTION]")
GIVEN = "GIVEN"
CHARSMAP = base64.b64encode((1024).to_bytes(4, "little") + bytes(1025)).decode()  # It has no rules.
# No class builds any of these, so where one comes back, the class has kept the file's.
OF_FILE = {
    "pre_tokenizer": {"type": "FixedLength", "length": 77},
    "post_processor": {"type": "BertProcessing", "sep": ["a", 77], "cls": ["b", 78]},
}


def stand_in(role: str) -> str:
    return f"<{role.upper()}>"


class Probe:
    def __init__(self, tokenizer_class: type, folder: Path) -> None:
        self.tokenizer_class, self.folder = tokenizer_class, folder
        self.defaults = {
            name: parameter.default
            for base in reversed(tokenizer_class.__mro__)
            for name, parameter in inspect.signature(base.__init__).parameters.items()
            if parameter.default is not parameter.empty
        }
        default_models = {"RoFormerTokenizer": "WordPiece"}
        model = tokenizer_class.model
        self.algorithm = model.__name__ if model else default_models.get(tokenizer_class.__name__, "Unigram")
        self.roles = {role: stand_in(role) for role in ROLES}
        self.required = {"tags_dict": {}} if "MarkupLM" in tokenizer_class.__name__ else {}

    def load(self, config: Json, **options: Any) -> Any:
        """Three keys of the config are about the other files instead: `has_charsmap`, `has_post_processor`, `map`."""
        config = self.required | config
        usual = [value for role in ROLES if isinstance(value := self.defaults.get(role), str)]
        tokens = [f"t{id}" for id in range(FIRST_ID)] + list(dict.fromkeys([*SPELLED, *self.roles.values(), *usual]))
        model: Json = {"type": self.algorithm, "vocab": {token: id for id, token in enumerate(tokens)}}
        if self.algorithm == "Unigram":
            model |= {"vocab": [[token, 0.0] for token in tokens], "unk_id": 0}
        elif self.algorithm == "BPE":
            model["merges"] = []
        else:
            model |= {"unk_token": "t0", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
        document = {"version": "1.0", "added_tokens": [], "model": model, **OF_FILE}
        if config.pop("has_charsmap", False):
            document["normalizer"] = {"type": "Precompiled", "precompiled_charsmap": CHARSMAP}
        if not config.pop("has_post_processor", True):
            document["post_processor"] = None
        (self.folder / "tokenizer.json").write_text(json.dumps(document))
        (self.folder / "special_tokens_map.json").write_text(json.dumps(config.pop("map", {})))
        (self.folder / "tokenizer_config.json").write_text(json.dumps(config))
        tokenizer = self.tokenizer_class.from_pretrained(self.folder, **options)
        if hasattr(tokenizer, "src_lang"):
            tokenizer._switch_to_input_mode()  # As the first call would.
        return tokenizer

    def components(self, switches: Json, **options: Any) -> Json:
        """Each id in them becomes the name of what it stands for."""
        tokenizer = self.load(self.roles | switches, **options)
        names = {tokenizer.convert_tokens_to_ids(token): token for token in SPELLED}
        names |= {tokenizer.convert_tokens_to_ids(token): role for role, token in self.roles.items()}
        if hasattr(tokenizer, "src_lang"):
            names[tokenizer.convert_tokens_to_ids(tokenizer.src_lang)] = "src_lang"
        built = json.loads(tokenizer.backend_tokenizer.to_str().replace(CHARSMAP, ""))
        model = {key: value for key, value in built["model"].items() if key not in ("vocab", "merges", "dropout")}
        if "unk_id" in model:
            model["unk_id"] = names.get(model["unk_id"], model["unk_id"])
        processor = None if built["post_processor"] == OF_FILE["post_processor"] else built["post_processor"]
        found = {key: built[key] for key in ("normalizer", "pre_tokenizer", "decoder")}
        return found | {"model": model, "post_processor": named_ids(processor, names) or "of the file"}

    def tables(self) -> Json:
        """For each component, the switches that it depends on, and what it is for each setting of those."""
        domains: dict[str, tuple[Any, ...]] = {name: (False, True, None) for name in SWITCHES if name in self.defaults}
        if "_spm_precompiled_charsmap" in self.defaults:
            domains["has_charsmap"] = (False, True)
        if "update_post_processor" in vars(self.tokenizer_class):
            domains["padding_side"] = ("right", "left")
        domains["has_post_processor"] = (False, True)
        results = {}
        for values in product(*domains.values()):
            try:
                results[values] = self.components(dict(zip(domains, values, strict=True)))
            except TypeError:  # The class takes no null for one of these.
                if None not in values:
                    raise
        return {key: by_switches(list(domains), results, key) for key in next(iter(results.values()))}

    def token(self, tokenizer: Any, content: str) -> Json:
        (token,) = [token for token in tokenizer.added_tokens_decoder.values() if token.content == content]
        return {flag: getattr(token, flag) for flag in TOKEN_FLAGS}

    def listed(self, config: Json) -> list[Any]:
        """The further special tokens. Those that differ from a plain special token come with their flags."""
        tokenizer, found = self.load(self.roles | config), []
        for content in map(str, tokenizer._extra_special_tokens):
            if content in tokenizer.added_tokens_encoder:
                flags = self.token(tokenizer, content)
                is_plain = [flag for flag, is_set in flags.items() if is_set] == ["special"]
                found.append(content if is_plain else {"content": content, **flags})
        return found

    def resets_listed_tokens(self) -> bool:
        stored = {"0": {"content": GIVEN, "lstrip": True, "special": False}}
        tokenizer = self.load(self.roles | {"added_tokens_decoder": stored, "extra_special_tokens": [GIVEN]})
        return not self.token(tokenizer, GIVEN)["lstrip"]

    def resets_named_tokens(self) -> bool:
        stored = {"0": {"content": GIVEN, "lstrip": True, "special": True}}
        tokenizer = self.load(self.roles | {"added_tokens_decoder": stored, "pad_token": GIVEN})
        return not self.token(tokenizer, GIVEN)["lstrip"]

    def other_unk_id(self) -> Any:
        """A Unigram model's unknown id where the vocabulary lacks the unknown token. Some classes fail then."""
        try:
            return self.components({"unk_token": "<ABSENT>"})["model"].get("unk_id", 0)
        except ValueError:
            return -1

    def entry(self) -> Json:
        plain, with_roles = self.load({}), self.load(self.roles)
        bare = {"has_post_processor": False}
        ends = [self.components(bare, add_bos_token=adds)["post_processor"] for adds in (False, True)]
        kept = (*SWITCHES, "add_bos_token", "add_eos_token", "extra_ids", "offset", "unk_id")
        settings = {name: self.defaults[name] for name in kept if name in self.defaults}
        settings |= {"src_lang": plain.src_lang} if hasattr(plain, "src_lang") else {}
        settings |= {key: True for key, value in vars(plain).items() if key.startswith("clean_up_") and value is True}
        added = with_roles.added_tokens_encoder
        return {
            "algorithm": self.algorithm.lower(),
            "keeps_file": "__init__" not in vars(self.tokenizer_class),
            "settings": settings,
            "padding": {name: getattr(plain, name) for name in PADDING_SETTINGS},
            "pad_type_id": plain.pad_token_type_id,
            "tokens": {role: str(token) for role, token in plain._special_tokens_map.items() if token},
            "token_flags": {
                role: self.token(with_roles, token) for role, token in self.roles.items() if token in added
            },
            "listed": {
                "none": self.listed({}),
                "extra_special_tokens": self.listed({"extra_special_tokens": [GIVEN]}),
                "additional_special_tokens": self.listed({"map": {"additional_special_tokens": [GIVEN]}}),
            },
            "resets_listed_tokens": self.resets_listed_tokens(),
            "resets_named_tokens": self.resets_named_tokens(),
            "obeys_add_bos_token": ends[0] != ends[1],
            "other_unk_id": self.other_unk_id(),
            "components": self.tables(),
        }


def named_ids(value: Any, names: dict[int, str], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: named_ids(each, names, name) for name, each in value.items()}
    if isinstance(value, list):
        return [named_ids(each, names, key) for each in value]
    return {"id_of": names[value]} if key in ("ids", "sep", "cls") and value in names else value


def by_switches(switches: list[str], results: dict[tuple[Any, ...], Json], key: str) -> Json:
    def matters(at: int) -> bool:
        seen: dict[tuple[Any, ...], Any] = {}
        return any(seen.setdefault(v[:at] + v[at + 1 :], found[key]) != found[key] for v, found in results.items())

    places = [at for at in range(len(switches)) if matters(at)]
    variants = {json.dumps([values[at] for at in places]): found[key] for values, found in results.items()}
    return {"switches": [switches[at] for at in places], "variants": variants}


def removed_classes() -> list[str]:
    """transformers no longer lists these, but gives another class that has the same converter for each."""
    return sorted(set(SLOW_TO_FAST_CONVERTERS) - {*dir(transformers), *auto.TOKENIZER_MAPPING_NAMES.values()})


def classes_by_name() -> dict[str, type]:
    names = {name for name in dir(transformers) if re.fullmatch(r"(?!Auto)\w+Tokenizer", name)}
    names |= {*filter(None, auto.TOKENIZER_MAPPING_NAMES.values()), "BloomTokenizer", *SLOW_TO_FAST_CONVERTERS}
    found = {name.removesuffix("Fast"): auto.tokenizer_class_from_name(name) for name in sorted(names)}
    return {name: each for name, each in found.items() if each is not None}


def table() -> Json:
    removed, by_name, entries = removed_classes(), classes_by_name(), {}
    for tokenizer_class in dict.fromkeys(by_name.values()):
        if issubclass(tokenizer_class, TokenizersBackend) and tokenizer_class is not TokenizersBackend:
            with tempfile.TemporaryDirectory() as folder:
                try:
                    entries[tokenizer_class.__name__] = Probe(tokenizer_class, Path(folder)).entry()
                except Exception as error:  # A class with no entry is refused.
                    print(f"{tokenizer_class.__name__} cannot be described: {error!r:.150}", file=sys.stderr)
    return {
        "transformers": transformers.__version__,
        "class_named": {name: each.__name__ for name, each in by_name.items()},
        "removed_classes": [name for name in removed if name in by_name],
        "class_of_model_type": {kind: name for kind, name in sorted(auto.TOKENIZER_MAPPING_NAMES.items()) if name},
        "types_with_wrong_class": sorted(auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS),
        "repositories_read_as_written": auto.MODEL_IDS_TO_TOKENIZERS_BACKEND,
        "whisper_languages": list(whisper.LANGUAGES),
        "whisper_language_codes": whisper.TO_LANGUAGE_CODE,
        **dict(sorted(entries.items())),
    }


def written(fields: Json) -> str:
    """One line for each class, so that a diff shows which have changed."""
    compact = {key: json.dumps(value, ensure_ascii=False, separators=(",", ":")) for key, value in fields.items()}
    return "{\n" + ",\n".join(f'"{key}":{value}' for key, value in compact.items()) + "\n}\n"


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    text = written(table())
    if "--check" not in sys.argv:
        OUTPUT.write_text(text)
    elif OUTPUT.read_text() != text:
        sys.exit(f"{OUTPUT.name} is not what transformers {transformers.__version__} gives; run {sys.argv[0]}")
