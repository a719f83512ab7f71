import transformers
from transformers import AutoTokenizer

from tests.callers.samples import TEXTS

bert = AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
t5 = AutoTokenizer.from_pretrained("google-t5/t5-small")
gpt2 = AutoTokenizer.from_pretrained("openai-community/gpt2", padding_side="left")
gpt2.add_special_tokens({"pad_token": "<pad>"})


def tagged(text):
    encoded = bert(text.split(), is_split_into_words=True, truncation=True, max_length=64)
    return {**encoded, "labels": [-100 if word is None else word % 5 for word in encoded.word_ids()]}


transformers.set_seed(0)
batches = {
    "padding": transformers.DataCollatorWithPadding(bert, pad_to_multiple_of=8)([bert(text) for text in TEXTS]),
    "masked": transformers.DataCollatorForLanguageModeling(bert)(
        [bert(text, return_special_tokens_mask=True) for text in TEXTS]
    ),
    "causal": transformers.DataCollatorForLanguageModeling(gpt2, mlm=False)([gpt2(f"{text}<pad>") for text in TEXTS]),
    "tags": transformers.DataCollatorForTokenClassification(bert)(list(map(tagged, TEXTS))),
    "translation": transformers.DataCollatorForSeq2Seq(t5)([t5(text, text_target=text[:40]) for text in TEXTS]),
}
results = {name: dict(batch) for name, batch in batches.items()}
