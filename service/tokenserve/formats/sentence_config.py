"""The files that sentence-transformers adds to a folder, applied as its version 6.3 applies them."""

from collections.abc import Callable
from dataclasses import replace

from tokenserve.engine import preprocessing
from tokenserve.engine.pipeline import Pipeline
from tokenserve.errors import UnsupportedVocabulary
from tokenserve.formats.context_length import ContextLength, stated
from tokenserve.formats.fields import Json, get, get_optional
from tokenserve.formats.model_files import FOLLOW_TRANSFORMERS
from tokenserve.formats.padding import BASE_SETTINGS, with_padding_settings

# The first of these that has anything in it is used.
SENTENCE_FILES = tuple(
    f"sentence_{kind}_config.json"
    for kind in ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
)
PROMPTS_FILE = "config_sentence_transformers.json"

END_ARGUMENTS = ("add_bos_token", "add_eos_token")
# These say how its files are found, and change no id.
FETCH_ARGUMENTS = ("use_fast", "trust_remote_code", "local_files_only", "cache_dir", "token")
# What may be passed when the tokenizer is loaded. The last two have no effect.
LOAD_ARGUMENTS = (*BASE_SETTINGS, *END_ARGUMENTS, "model_max_length", *FETCH_ARGUMENTS)
# What may be passed when it is called.
CALL_ARGUMENTS = ("max_length", "padding_side")
# The first names another tokenizer. The others treat queries and documents differently.
UNSUPPORTED_KEYS = ("tokenizer_name_or_path", "query_length", "document_length", "query_expansion")
LEFT_PADDED_TASKS = ("text-generation", "any-to-any")


class SentenceConfig:
    def __init__(self, read: Callable[[str], Json]) -> None:
        """`read` gives a config file by name, or {} if it is missing."""
        found = ((name, fields) for name in SENTENCE_FILES if (fields := read(name)))
        self.file, self._fields = next(found, ("", {}))
        self._prompts_file = read(PROMPTS_FILE)
        prompts = get(self._prompts_file, "prompts", dict, {})
        self.prompts = {name: get(prompts, name, str, "") for name in prompts}
        older, newer = (get_optional(self._fields, key, dict) for key in ("tokenizer_args", "processor_kwargs"))
        self.load_arguments: Json = older or newer or {}
        by_modality = get(self._fields, "processing_kwargs", dict, {})
        self._call_arguments: Json = get(by_modality, "text", dict, {}) | get(by_modality, "common", dict, {})

    def check_supported(self, tokenizer_settings: Json) -> None:
        """An argument that only repeats one of `tokenizer_settings` changes nothing, whatever it is."""
        changed = [key for key, value in self.load_arguments.items() if value != tokenizer_settings.get(key)]
        keys = [
            *(key for key in UNSUPPORTED_KEYS if self._fields.get(key)),
            *(key for key in changed if key not in LOAD_ARGUMENTS),
            *(key for key in self._call_arguments if key not in CALL_ARGUMENTS),
        ]
        if "message" in get(self._fields, "modality_config", dict, {}):
            keys.append("a modality_config that turns each text into a chat")
        if keys:
            cause = f"{self.file} sets {keys[0][:80]}, which tokenserve does not apply"
            raise UnsupportedVocabulary(cause, remedy=FOLLOW_TRANSFORMERS)
        if self.prompts.get(get(self._prompts_file, "default_prompt_name", str, "")):
            cause = f"{PROMPTS_FILE} sets default_prompt_name, and tokenserve puts no prompt before a text"
            raise UnsupportedVocabulary(cause, remedy=f"add the prompt to your texts, and {FOLLOW_TRANSFORMERS}")

    def max_seq_length(self) -> ContextLength | None:
        """The only limit here that vLLM and TEI read."""
        return stated(self._fields, self.file, "max_seq_length")

    def limit(self, tokenizer_settings: Json, of_model: ContextLength | None) -> ContextLength | None:
        """Newer versions store no limit here, and truncate at the tokenizer's."""
        of_tokenizer = stated(tokenizer_settings, "tokenizer_config.json", "model_max_length") if self.file else None
        return (
            stated(self._call_arguments, self.file, "max_length")
            or stated(self.load_arguments, self.file, "model_max_length")
            or self.max_seq_length()
            or min(filter(None, (of_model, of_tokenizer)), key=lambda limit: limit.tokens, default=None)
        )

    def apply(self, pipeline: Pipeline) -> Pipeline:
        """All but the END_ARGUMENTS, whose effect depends on the tokenizer's class."""
        of_task = {"padding_side": "left"} if self._fields.get("transformer_task") in LEFT_PADDED_TASKS else {}
        pipeline = with_padding_settings(pipeline, self.load_arguments | of_task | self._call_arguments)
        if not self._fields.get("do_lower_case") or _lowercases(pipeline.normalizers):
            return pipeline
        return replace(pipeline, normalizers=(preprocessing.Lowercase(), *pipeline.normalizers))


def _lowercases(normalizers: tuple[preprocessing.Normalizer, ...]) -> bool:
    """sentence-transformers does add its step before BERT's, but that changes nothing if BERT's lowercases."""
    first = normalizers[0] if normalizers else None
    return preprocessing.Lowercase() in normalizers or (
        isinstance(first, preprocessing.BertNormalizer) and first.lowercase
    )
