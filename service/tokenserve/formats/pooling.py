"""Whether vLLM 0.35 runs a model to embed or classify, which it calls pooling, instead of to generate."""

from tokenserve.base.fields import Json, objects_in

MODULES_FILE = "modules.json"
POOLING_MODULES = (
    "sentence_transformers.models.Pooling",
    "sentence_transformers.sentence_transformer.modules.pooling.Pooling",
)
# How the names of architectures end. vLLM's registry has the exceptions, which are here by their whole names.
GENERATING = (
    "ForCausalLM", "ForConditionalGeneration", "ChatModel", "LMHeadModel",
    "ChatGLMModel", "MiDashengLMModel", "MossAudioModel", "NemotronLabsDiffusionModel", "UltravoxModel",
)  # fmt: skip
POOLING = (
    "Classification", "ForRewardModeling", "ForTextEncoding", "Model", "ForRanking", "ForRetrieval", "ForJointSchema",
    "BertForMaskedLM", "RobertaForMaskedLM", "ColQwen3", "ColQwen3_5", "HF_ColBERT", "Terratorch",
)  # fmt: skip


def is_pooling(model_config: Json, modules: object) -> bool:
    """`modules` is what modules.json holds, if the folder has one.

    >>> is_pooling({"architectures": ["BertModel"]}, None), is_pooling({"architectures": ["GPT2LMHeadModel"]}, None)
    (True, False)
    """
    if any(module.get("type") in POOLING_MODULES for module in objects_in(modules)):
        return True
    names = given if isinstance(given := model_config.get("architectures"), list) else []
    known = [name for name in map(str, names) if name.endswith(GENERATING + POOLING)]
    return bool(known) and not known[0].endswith(GENERATING)
