"""What transformers does in Python, around the pipeline that a class has built."""

from collections.abc import Callable
from dataclasses import replace

from tokenserve.engine import decoders, preprocessing
from tokenserve.engine.patterns import known
from tokenserve.engine.pipeline import Bpe, Pipeline
from tokenserve.engine.post_processor import Layout, PostProcessor, TextSlot, TokenSlot
from tokenserve.errors import InvalidVocabulary, UnsupportedVocabulary, excerpt
from tokenserve.formats.auto_tokenizer.building import ClassInputs
from tokenserve.formats.auto_tokenizer.table import table
from tokenserve.formats.fields import Json, get_optional

MISTRAL_TYPES = (None, "mistral", "mistral3", "voxtral", "ministral", "pixtral")
CLEANS_BPE = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"


def with_python_steps(class_name: str, pipeline: Pipeline, inputs: ClassInputs, model_config: Json) -> Pipeline:
    if inputs.flag("fix_mistral_regex") and _may_fix_pattern(pipeline, model_config):
        pipeline = _with_tekkens_pattern(pipeline)
    if inputs.flag("split_special_tokens"):
        tokens = [replace(token, unparsed=token.special) for token in pipeline.added_tokens]
        pipeline = replace(pipeline, added_tokens=tuple(tokens))
    if class_name == "CLIPTokenizer":
        pipeline = _decoding_with(pipeline, decoders.ReplaceInToken("</w>", " "), decoders.StripSpaces())
    if inputs.flag("clean_up_tokenization_spaces") and (not isinstance(pipeline.model, Bpe) or inputs.flag(CLEANS_BPE)):
        pipeline = _decoding_with(pipeline, decoders.CloseSpaces())
    return LAST_STEPS[class_name](pipeline, inputs) if class_name in LAST_STEPS else pipeline


def _decoding_with(pipeline: Pipeline, *more: decoders.Decoder) -> Pipeline:
    return replace(pipeline, decoders=(*pipeline.decoders, *more))


def _may_fix_pattern(pipeline: Pipeline, model_config: Json) -> bool:
    """transformers heeds the key only for a large vocabulary of Mistral's that its version 4 saved."""
    is_old = str(model_config.get("transformers_version") or "4") < "5"
    is_mistrals = bool(model_config) and model_config.get("model_type") in MISTRAL_TYPES
    return is_old and is_mistrals and bool(pipeline.splitters) and len(pipeline.model.vocabulary) > 100_000


def _with_tekkens_pattern(pipeline: Pipeline) -> Pipeline:
    first, *rest = pipeline.splitters
    alone = preprocessing.ByteLevel(use_regex=False) if isinstance(first, preprocessing.Metaspace) else first
    return replace(pipeline, splitters=(preprocessing.Split(preprocessing.Regex(known.TEKKEN)), *(rest or [alone])))


def _whisper(pipeline: Pipeline, inputs: ClassInputs) -> Pipeline:
    """Its prompt names the language and the task, and its text leaves out the timestamps."""
    prefix = [inputs.id_of("<|startoftranscript|>")]
    if language := get_optional(inputs.settings, "language", str):
        code = table()["whisper_language_codes"].get(language.lower(), language.lower())
        if code not in table()["whisper_languages"]:
            raise InvalidVocabulary(f"Whisper has no language {excerpt(language)}")
        prefix.append(prefix[0] + 1 + table()["whisper_languages"].index(code))
    if task := get_optional(inputs.settings, "task", str):
        prefix.append(inputs.id_of("<|transcribe|>" if task == "transcribe" else "<|translate|>"))
    if not inputs.flag("predict_timestamps"):
        prefix.append(inputs.id_of("<|notimestamps|>"))
    first: Layout = (*map(TokenSlot, prefix), TextSlot(0))
    eos = inputs.id_of("eos_token")
    post_processor = PostProcessor((*first, TokenSlot(eos)), (*first, TextSlot(1, 1), TokenSlot(eos, 1)))
    return _decoding_with(replace(pipeline, post_processor=post_processor), decoders.DropTimestamps())


def _code_llama(pipeline: Pipeline, inputs: ClassInputs) -> Pipeline:
    """At this token transformers rearranges the text into a prompt for filling in, which is no longer its encoding."""
    tokens = [replace(token, refused=token.content == "<FILL_ME>") for token in pipeline.added_tokens]
    return replace(pipeline, added_tokens=tuple(tokens))


def _mbart_50(pipeline: Pipeline, inputs: ClassInputs) -> Pipeline:
    if pipeline.model.vocabulary.id_of(b"en_XX") is None:
        raise UnsupportedVocabulary("transformers renumbers an mBART-50 vocabulary that has no language codes")
    return pipeline


LAST_STEPS: dict[str, Callable[[Pipeline, ClassInputs], Pipeline]] = {
    "WhisperTokenizer": _whisper,
    "CodeLlamaTokenizer": _code_llama,
    "MBart50Tokenizer": _mbart_50,
}
