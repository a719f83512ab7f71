"""The roles of a trained vocabulary's special tokens, and the tokenizer_config.json that states them."""

from tokenserve.base.fields import Json
from tokenserve.formats.end_tokens import end_tokens_of
from tokenserve.training.options import TrainingOptions
from tokenserve.training.pipeline_config import UNKNOWN, pipeline_config_for

BERT_ROLES = {f"{name}_token": f"[{name.upper()}]" for name in ("unk", "sep", "pad", "cls", "mask")}
USUAL_PAD_TOKENS = ("<pad>", "[PAD]", "<|pad|>", "<|padding|>")


def roles_for(options: TrainingOptions) -> dict[str, str]:
    """The tokens that the options name, and for the other roles, those that their spelling or place suggests.

    >>> roles_for(TrainingOptions(algorithm="unigram", vocab_size=99, special_tokens=["<s>"], eos_token="<|end|>"))
    {'unk_token': '<unk>', 'bos_token': '<s>', 'eos_token': '<|end|>', 'pad_token': '<unk>'}
    """
    pipeline = pipeline_config_for(options)
    built_in = {"wordpiece": BERT_ROLES, "bytes": {}}.get(options.kind, {"unk_token": UNKNOWN})
    roles = built_in | end_tokens_of(pipeline.without_model()) | options.named_tokens
    # The unknown token comes before the end token, because a model learns nothing about a token that is also padding.
    candidates = [*USUAL_PAD_TOKENS, roles.get("unk_token"), roles.get("eos_token"), *pipeline.special_tokens]
    # An ordinary token cannot stand in: transformers would match its spelling in text, and drop it when decoding.
    if pad_token := next((token for token in candidates if token and token in pipeline.special_tokens), None):
        roles.setdefault("pad_token", pad_token)
    return roles


def tokenizer_config(options: TrainingOptions) -> Json:
    roles = roles_for(options)
    # transformers 4 and 5 both know this class, and both take tokenizer.json as it is for it.
    config: Json = {"tokenizer_class": "PreTrainedTokenizerFast", **roles, "clean_up_tokenization_spaces": False}
    if others := [token for token in pipeline_config_for(options).special_tokens if token not in roles.values()]:
        config["additional_special_tokens"] = others
    if options.kind == "wordpiece":
        config["model_input_names"] = ["input_ids", "token_type_ids", "attention_mask"]
    if options.chat_template is not None:
        config["chat_template"] = options.chat_template
    return config
