"""The config files beside a vocabulary, applied as transformers' AutoTokenizer applies them."""

from collections.abc import Callable
from dataclasses import replace

from tokenserve.engine.batches.padding import Padding
from tokenserve.engine.pipeline import AddedToken, Pipeline
from tokenserve.engine.post_processor import PostProcessor
from tokenserve.formats.auto_tokenizer import added_tokens, remote_code
from tokenserve.formats.auto_tokenizer.building import ClassInputs, build
from tokenserve.formats.auto_tokenizer.python_steps import with_python_steps
from tokenserve.formats.auto_tokenizer.table import AS_WRITTEN, class_for, entry_of
from tokenserve.formats.context_length import ContextLength, context_length
from tokenserve.formats.fields import Json, get, get_optional
from tokenserve.formats.model_files import ChatFormatSpec
from tokenserve.formats.padding import BASE_SETTINGS, stored_sides, with_padding_settings
from tokenserve.formats.tokenizer_json.pipeline import read_added_token, with_added_tokens

CONFIG_FILES = ("tokenizer_config.json", "config.json", "special_tokens_map.json", "added_tokens.json")
LATE_LIST, MERGED_LIST = "additional_special_tokens", "extra_special_tokens"


class ModelConfig:
    def __init__(self, read: Callable[[str], Json], is_byte_level: bool = False) -> None:
        """`read` gives a config file by name, or {} if it is missing."""
        self._tokenizer, self.config_json, special_map, self._added_ids = map(read, CONFIG_FILES)
        self.model_type = get_optional(self.config_json, "model_type", str)
        declared = (get_optional(each, "tokenizer_class", str) for each in (self._tokenizer, self.config_json))
        self.declared_class = next(filter(None, declared), None)
        self.present = bool(self._tokenizer or self.model_type)
        self.remote_class = remote_code.remote_class(self._tokenizer)
        self._follows_remote_code = False
        self._file_sides: Json = {}
        self.use_class(class_for(self._tokenizer, self.config_json, is_byte_level) if self.present else AS_WRITTEN)
        # The older files count only where the newer table is missing.
        self._lists_added_tokens = "added_tokens_decoder" in self._tokenizer
        older = {} if self._lists_added_tokens else special_map
        self._fields = self._tokenizer | {key: value for key, value in older.items() if key != LATE_LIST}
        if all(isinstance(each.get(MERGED_LIST), list) for each in (self._tokenizer, older)):
            self._fields[MERGED_LIST] = self._tokenizer[MERGED_LIST] + older[MERGED_LIST]
        self.normalizes_stored_tokens = True
        self._late_tokens = [*map(added_tokens.special_token, get_optional(older, LATE_LIST, list) or ())]

    def use_class(self, name: str) -> None:
        """`entry` is what the table knows of it. There is none for AS_WRITTEN, nor for a class that we cannot match."""
        self.class_name, self.entry = name, None if name == AS_WRITTEN else entry_of(name)

    def follow_remote_code(self) -> None:
        """Does what the folder's own tokenizer does, or refuses it if that is not known."""
        assert self.remote_class
        remote_code.check_known(self.remote_class)
        self._follows_remote_code = True
        self.use_class(self.remote_class.rpartition(".")[2].removesuffix("Fast"))

    def reserve(self, tokens: list[AddedToken]) -> None:
        """Gives a .model file's own symbols, which take the place of those in special_tokens_map.json."""
        self._late_tokens = tokens

    def default_to(self, **settings: object) -> None:
        """Gives settings that the vocabulary's file implies. The class's own tokens, and the config, come first."""
        own = self.entry["tokens"] if self.entry else {}
        self._fields = {key: value for key, value in settings.items() if key not in own} | self._fields

    def defer_to_file(self) -> None:
        """Leaves encoding and decoding as tokenizer.json has them; the config still gives limits and templates."""
        self.use_class(AS_WRITTEN)
        self._fields = self._fields | {"clean_up_tokenization_spaces": False}

    def limit(self) -> ContextLength | None:
        return context_length(self.config_json, self._tokenizer)

    def chat_format(self) -> ChatFormatSpec:
        architectures = self.config_json.get("architectures")
        first = architectures[0] if isinstance(architectures, list) and architectures else ""
        return ChatFormatSpec(model=f"{self.model_type}/{first}")

    def settings(self) -> Json:
        """tokenizer_config.json with the class's own tokens, and with tokens as plain strings."""
        named = {key: token.content for key, token in added_tokens.named_tokens(self._fields, self.entry).items()}
        return {key: value for key, value in self._fields.items() if key != "added_tokens_decoder"} | named

    def stored_tokens(self) -> dict[int, AddedToken]:
        """By id: those of the config's table, or else of added_tokens.json."""
        if self._lists_added_tokens:
            table = get(self._fields, "added_tokens_decoder", dict)
            return {int(id): read_added_token(token) for id, token in table.items()}
        # transformers looks at the config alone to tell which of these are special.
        given = [
            *added_tokens.named_tokens(self._fields, None).values(),
            *added_tokens.listed_tokens(self._fields, None, []),
        ]
        special = {token.content for token in given}
        return {
            int(id): AddedToken(text, -1, text in special, text not in special) for text, id in self._added_ids.items()
        }

    def apply(self, file: Pipeline, document: Json | None = None) -> Pipeline:
        """`document` is the tokenizer.json that `file` was read from, if it was."""
        self._file_sides = stored_sides(document or {})
        defaults = self.entry["settings"] if self.entry else {}
        settings = defaults | self._padding_defaults() | self.settings()
        if "src_lang" in defaults:
            settings["src_lang"] = get(settings, "src_lang", str, defaults["src_lang"])
        file = replace(file, added_tokens=self._added_tokens(file, document is not None))
        inputs = ClassInputs(file, settings, bool(document and document.get("post_processor")), document is not None)
        if self.entry:
            pipeline = build(self.class_name, self.entry, inputs)
        else:
            pipeline = replace(file, post_processor=inputs.asked_ends() or file.post_processor)
        if self._follows_remote_code and inputs.flag("add_eos_token"):
            pipeline = replace(pipeline, post_processor=self.asked_ends(pipeline, {"add_eos_token": True}))
        return with_python_steps(self.class_name, pipeline, inputs, self.config_json)

    def asked_ends(self, pipeline: Pipeline, arguments: Json) -> PostProcessor:
        """The post-processor when add_bos_token or add_eos_token is among the arguments that the class is made with."""
        if self.entry and not self.entry["obeys_add_bos_token"]:
            return pipeline.post_processor
        tokens = {key: value for key, value in self.settings().items() if not key.startswith("add_")}
        settings = (self.entry["settings"] if self.entry else {}) | tokens | arguments
        return ClassInputs(pipeline, settings, False, False).asked_ends() or pipeline.post_processor

    def with_padding(self, pipeline: Pipeline) -> Pipeline:
        """transformers takes only the sides and the pad token's spelling from a tokenizer.json, and no pad type id."""
        settings = self._padding_defaults() | self.settings()
        token = settings.get("pad_token")
        id = ClassInputs(pipeline, settings, False, False).find(token) if isinstance(token, str) else None
        if not self.present:
            return pipeline if id is None else replace(pipeline, padding=replace(pipeline.padding, id=id))
        padding = Padding(id, type_id=self.entry["pad_type_id"] if self.entry else 0)
        return with_padding_settings(replace(pipeline, padding=padding), settings)

    def _padding_defaults(self) -> Json:
        of_class: Json = self.entry["padding"] if self.entry else BASE_SETTINGS
        of_code = remote_code.KNOWN_CLASSES[str(self.remote_class)] if self._follows_remote_code else {}
        return of_class | of_code | self._file_sides

    def _added_tokens(self, file: Pipeline, from_tokenizer_json: bool) -> tuple[AddedToken, ...]:
        named = list(added_tokens.named_tokens(self._fields, self.entry).values())
        listed = added_tokens.listed_tokens(self._fields, self.entry, self._late_tokens)
        in_file, by_id = file.added_tokens if from_tokenizer_json else (), self.stored_tokens()
        if not self._lists_added_tokens:
            by_id |= {token.id: token for token in in_file}
        if not self.normalizes_stored_tokens:
            by_id = {id: replace(token, normalized=False) for id, token in by_id.items()}
        # A class starts from the bare model, so it keeps only those of the file's tokens that are stored again.
        present = () if self.entry and not self.entry["keeps_file"] else in_file
        stored = [token for _, token in sorted(by_id.items())]
        return with_added_tokens(file.model, present, added_tokens.to_add(stored, present, named, listed, self.entry))
