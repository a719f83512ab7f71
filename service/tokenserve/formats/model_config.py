"""The config files beside a vocabulary, applied as transformers' AutoTokenizer applies them."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from tokenserve.engine import steps
from tokenserve.engine.decoders import CloseSpaces
from tokenserve.engine.pipeline import AddedToken, Bpe, Pipeline
from tokenserve.engine.template import Template, surrounding
from tokenserve.errors import InvalidVocabulary
from tokenserve.formats.context_length import Limit, context_length
from tokenserve.formats.families import FAMILIES, Parts, family_name
from tokenserve.formats.fields import Json, get, get_optional
from tokenserve.formats.model_files import Renderer
from tokenserve.formats.renderers import renderer_for
from tokenserve.formats.tokenizer_json import read_added_token, with_added_tokens

CONFIG_FILES = ("tokenizer_config.json", "config.json", "special_tokens_map.json", "added_tokens.json")
ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
LIST_KEYS = ("additional_special_tokens", "extra_special_tokens")


class ModelConfig:
    def __init__(self, read: Callable[[str], Json]) -> None:
        """`read` gives a config file by name, or {} if it is missing."""
        self._read = read
        self._tokenizer, self._model, special_map, self._added_ids = map(read, CONFIG_FILES)
        self.model_type = get_optional(self._model, "model_type", str)
        self.declared_class = get_optional(self._tokenizer, "tokenizer_class", str) or get_optional(
            self._model, "tokenizer_class", str
        )
        self.family = family_name(self.declared_class, self.model_type)
        self.present = bool(self._tokenizer or self.model_type)
        self._reserved: list[AddedToken] = []
        # The older files count only where the newer table is missing.
        self._lists_added_tokens = "added_tokens_decoder" in self._tokenizer
        self._fields = self._tokenizer if self._lists_added_tokens else self._tokenizer | special_map

    def reserve(self, pieces: Iterable[tuple[str, bool]]) -> None:
        """Adds a .model file's own symbols, each with whether it is special."""
        self._reserved = [AddedToken(content, -1, special) for content, special in pieces]

    def defer_to_file(self) -> None:
        """Leaves encoding and decoding as tokenizer.json has them; the config still gives limits and templates."""
        self.family, self._fields = None, self._fields | {"clean_up_tokenization_spaces": False}

    def limit(self) -> Limit | None:
        return context_length(self._model, self._tokenizer, self._read)

    def renderer(self) -> Renderer:
        return renderer_for(self._model)

    def settings(self) -> Json:
        """tokenizer_config.json with the family's defaults, and with tokens as plain strings."""
        defaults = (
            {f"{role}_token": token for role, token in FAMILIES[self.family].tokens.items()} if self.family else {}
        )
        named = {key: token.content for key, token in self._named_tokens(defaults).items()}
        return {key: value for key, value in self._fields.items() if key != "added_tokens_decoder"} | named

    def apply(self, file: Pipeline, from_tokenizer_json: bool) -> Pipeline:
        if self.family == "Llama" and any(isinstance(step, steps.ByteLevel) for step in file.splitters):
            self.family = None  # DeepSeek and others declare this class for a byte-level vocabulary.
        family, settings = FAMILIES.get(self.family or ""), self.settings()
        if family and family.algorithm != file.model.algorithm:
            raise InvalidVocabulary(
                f"the config names the {self.family} tokenizer, which is not {file.model.algorithm}"
            )
        pipeline = replace(file, added_tokens=self._added_tokens(file, from_tokenizer_json))
        parts = Parts(pipeline, settings)
        if not from_tokenizer_json:
            ends = [[parts.id_of(end)] if parts.flag(f"add_{end}_token", False) else [] for end in ("bos", "eos")]
            parts = Parts(replace(pipeline, template=surrounding(*ends) if any(ends) else Template()), settings)
        pipeline = family.build(parts) if family else parts.file
        if parts.flag("clean_up_tokenization_spaces", False) and not isinstance(pipeline.model, Bpe):
            return replace(pipeline, decoders=(*pipeline.decoders, CloseSpaces()))
        return pipeline

    def _named_tokens(self, defaults: Json) -> dict[str, AddedToken]:
        fields = defaults | self._fields
        extra = self._fields.get("extra_special_tokens")
        own = {key: value for key, value in fields.items() if key.endswith("_token") and isinstance(value, str)}
        named = {key: fields.get(key) for key in ROLES} | own | (extra if isinstance(extra, dict) else {})
        return {key: _special_token(value) for key, value in named.items() if value}

    def _listed_tokens(self) -> list[AddedToken]:
        listed = [value for key in LIST_KEYS if isinstance(self._fields.get(key), list) for value in self._fields[key]]
        if self.family == "T5" and not any("<extra_id_" in str(value) for value in listed):
            listed += [f"<extra_id_{n}>" for n in range(min(get(self._fields, "extra_ids", int, 100), 100_000))]
        if self.family == "XLNet" and not listed:
            listed = ["<eop>", "<eod>"]
        return [*map(_special_token, listed), *self._reserved]

    def _added_tokens(self, file: Pipeline, from_tokenizer_json: bool) -> tuple[AddedToken, ...]:
        defaults = {key: value for key, value in self.settings().items() if key in ROLES}
        named = list(self._named_tokens(defaults).values())
        special = named + self._listed_tokens()
        in_file = file.added_tokens if from_tokenizer_json else ()
        if self._lists_added_tokens:
            table = get(self._fields, "added_tokens_decoder", dict)
            by_id = {int(id): read_added_token(token) for id, token in table.items()}
        else:
            contents = {token.content for token in special}
            by_id = {
                int(id): AddedToken(content, -1, content in contents, content not in contents)
                for content, id in self._added_ids.items()
            } | {token.id: token for token in in_file}
        names = {token.content for token in named}
        # A family starts from the bare model, so it keeps only those of the file's tokens that are listed.
        present = () if self.family else in_file
        unchanged = {replace(token, id=-1) for token in present}
        tokens = [
            replace(token, special=token.special or token.content in names)
            for _, token in sorted(by_id.items())
            if replace(token, id=-1) not in unchanged
        ]
        known = {token.content for token in (*present, *tokens)}
        for token in special:
            if token.content not in known or self.family == "Qwen2":
                known.add(token.content)
                is_xlnet_mask = self.family == "XLNet" and token.content == defaults["mask_token"]
                tokens.append(replace(token, lstrip=True) if is_xlnet_mask else token)
        return with_added_tokens(file.model, present, tokens)


def _special_token(value: object) -> AddedToken:
    return read_added_token(value | {"special": True}) if isinstance(value, dict) else AddedToken(str(value), -1)
