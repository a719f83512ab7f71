import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from tests.callers.samples import TEXTS
from tests.texts import PROSE

NAME = "distilbert/distilbert-base-cased-distilled-squad"
QUESTIONS = ["How many crates did Marta count?", "Who counted the crates?"]
PASSAGES = [" ".join([*TEXTS[:24], PROSE]), " ".join([PROSE, *TEXTS[24:]])]

tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModelForQuestionAnswering.from_pretrained(NAME)
windows = tokenizer(
    QUESTIONS,
    PASSAGES,
    truncation="only_second",
    max_length=192,
    stride=32,
    padding="max_length",
    return_overflowing_tokens=True,
    return_offsets_mapping=True,
    return_tensors="pt",
)
with torch.no_grad():
    scores = model(input_ids=windows["input_ids"], attention_mask=windows["attention_mask"])

candidates = [[] for _ in QUESTIONS]
for window, question in enumerate(windows["overflow_to_sample_mapping"]):
    outside = torch.tensor([sequence != 1 for sequence in windows.sequence_ids(window)])
    start = scores.start_logits[window].masked_fill(outside, -torch.inf).max(0)
    end = scores.end_logits[window].masked_fill(outside, -torch.inf).max(0)
    offsets = windows["offset_mapping"][window]
    answer = PASSAGES[question][offsets[start.indices][0] : offsets[end.indices][1]]
    candidates[question].append((float(start.values + end.values), answer))

results = {
    "windows": dict(windows),
    "candidates": candidates,
    "is right": [max(each)[1] for each in candidates] == ["37", "Marta"],
}
