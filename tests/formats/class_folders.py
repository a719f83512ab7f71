"""Saves a folder for each tokenizer class of the transformers that runs it, over small stand-in vocabularies.

It imports nothing of ours, so that it also runs under transformers 4:

    python tests/formats/class_folders.py OUT [CLASS...]
"""

import io
import json
import re
import sys
import tempfile
from pathlib import Path

import sentencepiece
import transformers
from tokenizers import ByteLevelBPETokenizer, Tokenizer, models, pre_tokenizers, trainers
from tokenizers.implementations import BertWordPieceTokenizer
from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES

# Some runs of one character are tokens, so that splits tie.
LINES = [*(Path(__file__).parents[2] / "LICENSE").read_text().splitlines(), *["-- --- ---- .. ... é 中 ' \" ` 1"] * 30]
WORD_END_CLASSES = "CLIP Herbert OpenAIGPT"
SENTENCEPIECE_BPE_CLASSES = "CodeLlama Ergo Gemma Llama Nllb Reformer SeamlessM4T Siglip2 Tipsv2"
USUAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "<|endoftext|>", "<|startoftext|>", "[CLS]", "[SEP]"]
WHISPER_TOKENS = ["<|startoftranscript|>", "<|en|>", "<|notimestamps|>", "<|0.00|>"]
REQUIRED = {"MarkupLM": {"tags_dict": {"html": 0}}}


def sentencepiece_model(is_bpe):
    options = {"byte_fallback": True, "vocab_size": 800} if is_bpe else {"vocab_size": 450}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LINES),
        model_writer=(model := io.BytesIO()),
        model_type="bpe" if is_bpe else "unigram",
        control_symbols=["<pad>", "[CLS]", "[SEP]", "[MASK]"],
        hard_vocab_limit=False,
        minloglevel=2,
        **options,
    )
    return model.getvalue()


def write_stand_ins(root):
    for kind in ("bytes", "word ends", "wordpiece"):
        (root / kind).mkdir()
    by_bytes, by_words, by_pieces = ByteLevelBPETokenizer(), Tokenizer(models.BPE()), BertWordPieceTokenizer()
    by_bytes.train_from_iterator(LINES, 800, show_progress=False, special_tokens=USUAL_TOKENS + WHISPER_TOKENS)
    by_bytes.save_model(str(root / "bytes"))
    by_words.pre_tokenizer = pre_tokenizers.Whitespace()
    ending = {"end_of_word_suffix": "</w>", "special_tokens": USUAL_TOKENS, "show_progress": False}
    by_words.train_from_iterator(LINES, trainers.BpeTrainer(vocab_size=800, **ending))
    by_words.model.save(str(root / "word ends"))
    marks = ["[PAD]", "[UNK]", "[MASK]", "[QUESTION]", "<sep>", "<cls>", *USUAL_TOKENS]
    by_pieces.train_from_iterator(LINES, 800, show_progress=False, special_tokens=marks)
    by_pieces.save_model(str(root / "wordpiece"))
    for kind in ("bpe", "unigram"):
        (root / f"{kind}.model").write_bytes(sentencepiece_model(kind == "bpe"))


def from_stand_ins(tokenizer_class, name, root, folder):
    for file in tokenizer_class.vocab_files_names.values():
        if file.endswith(".model"):
            stand_in = root / ("bpe.model" if name in SENTENCEPIECE_BPE_CLASSES.split() else "unigram.model")
        elif file == "vocab.txt":
            stand_in = root / "wordpiece" / file
        else:
            stand_in = root / ("word ends" if name in WORD_END_CLASSES.split() else "bytes") / file
        if stand_in.exists():
            (folder / file).write_bytes(stand_in.read_bytes())
    if "entity_vocab.json" in tokenizer_class.vocab_files_names.values():
        (folder / "entity_vocab.json").write_text('{"[PAD]": 0, "[UNK]": 1, "[MASK]": 2, "[MASK2]": 3}')
    return tokenizer_class.from_pretrained(str(folder), **REQUIRED.get(name, {}))


def model_type_of(name):
    pattern = re.compile(rf"\b{name}Tokenizer(Fast)?\b")
    return next((kind for kind, classes in TOKENIZER_MAPPING_NAMES.items() if pattern.search(str(classes))), None)


def save_all(out, wanted):
    ending = "TokenizerFast" if transformers.__version__ < "5" else "Tokenizer"
    names = [name.removesuffix(ending) for name in dir(transformers) if name.endswith(ending)]
    with tempfile.TemporaryDirectory() as scratch:
        write_stand_ins(root := Path(scratch))
        for name in wanted or sorted(set(names) - {"Auto", "PreTrained"}):
            (source := root / name).mkdir()
            try:
                tokenizer = from_stand_ins(getattr(transformers, name + ending), name, root, source)
                tokenizer.save_pretrained(folder := out / f"{name}-{transformers.__version__[0]}")
            except Exception as error:  # Some classes need a library or a kind of file that is not here.
                print(f"transformers {transformers.__version__} cannot make a {name} tokenizer: {error!r:.80}")
                continue
            if model_type := model_type_of(name):
                (folder / "config.json").write_text(json.dumps({"model_type": model_type}))


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    save_all(Path(sys.argv[1]), sys.argv[2:])
