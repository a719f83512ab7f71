"""The pipelines that transformers 5 builds in code, whatever a family's tokenizer.json says."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from tokenserve.engine import decoders, steps
from tokenserve.engine.patterns import known
from tokenserve.engine.pipeline import Algorithm, Bpe, Pipeline, Unigram, WordPiece
from tokenserve.engine.template import Template, TextSlot, TokenSlot, bert_template, roberta_template
from tokenserve.errors import InvalidVocabulary, excerpt
from tokenserve.formats.fields import Json, get

SPACES_BACK = (decoders.ReplaceInToken("▁", " "), decoders.JoinFallbackBytes(), decoders.Fuse())


@dataclass(frozen=True, slots=True)
class Parts:
    """What a family builds from: the file's pipeline, with its added tokens already settled, and the config."""

    file: Pipeline
    config: Json

    def flag(self, name: str, default: bool) -> bool:
        return get(self.config, name, bool, default)

    def id_of(self, role: str) -> int:
        content = self.config.get(f"{role}_token")
        for token in self.file.added_tokens:
            if token.content == content:
                return token.id
        raise InvalidVocabulary(f"the {role} token, {excerpt(content)}, is not in the vocabulary")

    def bpe(self, byte_fallback: bool = False, unknown_id: int | None = None) -> Algorithm:
        model = self.file.model
        assert isinstance(model, Bpe)
        return Bpe(
            model.vocabulary, model.merges, unknown_id=unknown_id, fuse_unknown=True, byte_fallback=byte_fallback
        )

    def unigram(self, unknown_id: int, first: tuple[steps.Normalizer, ...] = (), prefix: bool = True) -> Pipeline:
        model = self.file.model
        assert isinstance(model, Unigram)
        if unknown_id >= len(model.vocabulary):
            raise InvalidVocabulary("the vocabulary is too small to hold its unknown token")
        charsmap = [step for step in self.file.normalizers if isinstance(step, steps.Precompiled)][:1]
        return replace(
            self.file,
            model=replace(model, unknown_id=unknown_id, byte_fallback=False),
            normalizers=(*first, *charsmap),
            splitters=(steps.WhitespaceSplit(), steps.Metaspace(prepend="always" if prefix else "never")),
            decoders=(decoders.RestoreSpaces(drop_in_first=prefix),),
        )


def _bert(parts: Parts) -> Pipeline:
    lowercase = parts.flag("do_lower_case", True)
    chinese, strip_accents = parts.flag("tokenize_chinese_chars", True), parts.flag("strip_accents", lowercase)
    if parts.file.model.vocabulary.token(parts.id_of("unk")) is None:
        raise InvalidVocabulary("the unknown token is not in the vocabulary")
    return replace(
        parts.file,
        model=WordPiece(parts.file.model.vocabulary, parts.id_of("unk")),
        normalizers=(steps.BertNormalizer(True, chinese, strip_accents, lowercase),),
        splitters=(steps.BertSplit(),),
        template=bert_template(parts.id_of("cls"), parts.id_of("sep")),
        decoders=(decoders.JoinWordPieces(),),
    )


def _gpt2(parts: Parts) -> Pipeline:
    splitters = (steps.ByteLevel(parts.flag("add_prefix_space", False)),)
    return replace(
        parts.file, model=parts.bpe(), normalizers=(), splitters=splitters, decoders=(decoders.UnspellBytes(),)
    )


def _roberta(parts: Parts) -> Pipeline:
    trims = (parts.flag("add_prefix_space", False),) if parts.flag("trim_offsets", True) else ()
    return replace(_gpt2(parts), template=roberta_template(parts.id_of("cls"), parts.id_of("sep"), trims))


def _qwen(pattern: str) -> Callable[[Parts], Pipeline]:
    def build(parts: Parts) -> Pipeline:
        splitters = (steps.Split(steps.Regex(pattern)), steps.ByteLevel(parts.flag("add_prefix_space", False), False))
        return replace(_gpt2(parts), normalizers=(steps.NormalForm("NFC"),), splitters=splitters)

    return build


def _llama(parts: Parts) -> Pipeline:
    prefix = parts.flag("add_prefix_space", True)
    scheme: steps.PrependScheme = "never" if not prefix else "always" if parts.flag("legacy", False) else "first"
    return replace(
        parts.file,
        model=parts.bpe(byte_fallback=True),
        normalizers=(),
        splitters=(steps.Metaspace(prepend=scheme, split=False),),
        decoders=(*SPACES_BACK, decoders.StripToken(" ", 1, 0)) if prefix else SPACES_BACK,
    )


def _gemma(parts: Parts) -> Pipeline:
    model = parts.bpe(True, parts.file.model.vocabulary.id_of(str(parts.config["unk_token"]).encode()))
    return replace(parts.file, model=model, normalizers=(steps.Replace(" ", "▁"),), splitters=(), decoders=SPACES_BACK)


def _t5(parts: Parts) -> Pipeline:
    single = (TextSlot(0), TokenSlot(parts.id_of("eos")))
    return replace(parts.unigram(2), template=Template(single, (*single, TextSlot(1), single[1])))


def _xlm_roberta(parts: Parts) -> Pipeline:
    template = roberta_template(parts.id_of("bos"), parts.id_of("eos"))
    return replace(parts.unigram(3, prefix=parts.flag("add_prefix_space", True)), template=template)


def _plain_quotes(strip_accents: bool, lowercase: bool) -> tuple[steps.Normalizer, ...]:
    accents = (steps.NormalForm("NFKD"), steps.StripAccents()) if strip_accents else ()
    return (steps.Replace("``", '"'), steps.Replace("''", '"'), *accents, *[steps.Lowercase()] * lowercase)


def _albert(parts: Parts) -> Pipeline:
    first = _plain_quotes(not parts.flag("keep_accents", False), parts.flag("do_lower_case", True))
    pipeline = parts.unigram(1, first, parts.flag("add_prefix_space", True))
    if pipeline.template != Template():
        return pipeline
    return replace(pipeline, template=bert_template(parts.id_of("cls"), parts.id_of("sep")))


def _xlnet(parts: Parts) -> Pipeline:
    sep, cls = parts.id_of("sep"), TokenSlot(parts.id_of("cls"), 2)
    first = (TextSlot(0), TokenSlot(sep))
    pipeline = parts.unigram(
        get(parts.config, "unk_id", int, 0), _plain_quotes(True, parts.flag("do_lower_case", False))
    )
    return replace(pipeline, template=Template((*first, cls), (*first, TextSlot(1, 1), TokenSlot(sep, 1), cls)))


@dataclass(frozen=True, slots=True)
class Family:
    algorithm: str
    build: Callable[[Parts], Pipeline]
    tokens: Mapping[str, str]  # The special tokens that the config may leave out, by role.
    model_types: str  # Whose folders get this family when they name no class.


_ROBERTA_TOKENS = {
    "bos": "<s>", "eos": "</s>", "unk": "<unk>", "sep": "</s>", "pad": "<pad>", "cls": "<s>", "mask": "<mask>"
}  # fmt: skip
_QWEN_TOKENS = dict.fromkeys(("eos", "unk", "pad"), "<|endoftext|>")

FAMILIES = {
    "Bert": Family(
        "wordpiece",
        _bert,
        {role: f"[{role.upper()}]" for role in ("unk", "sep", "pad", "cls", "mask")},
        "bert convbert distilbert electra ernie layoutlm megatron-bert nomic_bert squeezebert",
    ),
    "GPT2": Family(
        "bpe",
        _gpt2,
        dict.fromkeys(("bos", "eos", "unk"), "<|endoftext|>"),
        "codegen dbrx gpt2 gpt_neo gptj opt phi starcoder2",
    ),
    "Roberta": Family("bpe", _roberta, _ROBERTA_TOKENS, "bart data2vec-text ibert longformer roberta"),
    "Qwen2": Family(
        "bpe",
        _qwen(known.QWEN2),
        _QWEN_TOKENS,
        "qwen2 qwen2_5_omni qwen2_5_vl qwen2_audio qwen2_moe qwen2_vl qwen3 qwen3_moe qwen3_next qwen3_vl qwen3_vl_moe",
    ),
    "Qwen3_5": Family("bpe", _qwen(known.QWEN3_5), _QWEN_TOKENS, "qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen4_exp"),
    "Llama": Family("bpe", _llama, {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}, "idefics idefics2"),
    "Gemma": Family(
        "bpe",
        _gemma,
        {role: f"<{role}>" for role in ("bos", "eos", "unk", "pad", "mask")},
        "gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma shieldgemma2 t5gemma",
    ),
    "T5": Family("unigram", _t5, {"eos": "</s>", "unk": "<unk>", "pad": "<pad>"}, "mt5 switch_transformers t5"),
    "XLMRoberta": Family("unigram", _xlm_roberta, _ROBERTA_TOKENS, "gte jina_embeddings_v3 xlm-roberta xmod"),
    "Albert": Family(
        "unigram",
        _albert,
        _ROBERTA_TOKENS | {"bos": "[CLS]", "eos": "[SEP]", "sep": "[SEP]", "cls": "[CLS]", "mask": "[MASK]"},
        "albert",
    ),
    "XLNet": Family("unigram", _xlnet, _ROBERTA_TOKENS | {"sep": "<sep>", "cls": "<cls>"}, "xlnet"),
}
CLASS_ALIASES = {"DistilBert": "Bert", "Electra": "Bert", "Bart": "Roberta", "Longformer": "Roberta", "MT5": "T5"}
# AutoTokenizer takes these models' tokenizer.json as it is, whichever class their config names.
FILE_WINS = (
    "aria arctic chatlm ernie4_5 ernie4_5_moe flex_olmo fuyu glm glm4 glm4_moe glm4_moe_lite glm4v glm4v_moe "
    "gpt_bigcode granite granitemoe granitemoehybrid granitemoeshared h2ovl_chat hyperclovax internlm2 internlm3 "
    "iquestcoder jamba kimi_k25 kimi_linear llava llava_next mimo_v2_flash minicpm3 minicpmv minimax_m2 ministral "
    "ministral3 mistral mistral3 mistral_large4 mixtral modernbert modernbert-decoder molmo molmo2 nemotron "
    "nystromformer olmo2 olmo3 olmo_hybrid persimmon phi3 phi3_v phimoe pixtral smolvlm stablelm step3_vl umt5 "
    "vipllava voxtral xlm-roberta-xl"
)
MODEL_TYPE_WINS = ("qwen2", *FAMILIES["Qwen3_5"].model_types.split())


def family_name(tokenizer_class: str | None, model_type: str | None) -> str | None:
    if model_type in FILE_WINS.split():
        return None
    if tokenizer_class is None or model_type in MODEL_TYPE_WINS:
        return next((name for name, family in FAMILIES.items() if model_type in family.model_types.split()), None)
    name = tokenizer_class.removesuffix("Fast").removesuffix("Tokenizer")
    return CLASS_ALIASES.get(name, name if name in FAMILIES else None)
