import os

from datasets import Dataset
from transformers import AutoTokenizer

from tests.callers.samples import TEXTS

tokenizer = AutoTokenizer.from_pretrained("FacebookAI/roberta-base")
rows = Dataset.from_dict({"text": TEXTS})


def tokenize(batch):
    return tokenizer(batch["text"], truncation=True, max_length=64, return_offsets_mapping=True)


def with_process(row):
    return {"ids": tokenizer.encode(row["text"]), "process": os.getpid()}


results = {}
# A worker may be the first to call the tokenizer, or may get one that has been used.
for step, processes in (("new", 2), ("here", None), ("used", 2)):
    mapped = rows.map(tokenize, batched=True, batch_size=8, num_proc=processes)
    # The fingerprint names the cache file, so a data set that was mapped before is not mapped again.
    results[step] = [mapped.to_dict(), mapped._fingerprint]
singly = rows.map(with_process, num_proc=2).to_dict()
results["singly"] = singly["ids"]
results["in other processes"] = os.getpid() not in singly["process"]
