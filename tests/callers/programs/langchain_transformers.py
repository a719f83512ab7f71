from langchain_text_splitters import RecursiveCharacterTextSplitter
from transformers import AutoTokenizer

from tests.callers.samples import DOCUMENT

results = {}
for name in ("google-bert/bert-base-uncased", "openai-community/gpt2", "google-t5/t5-small"):
    tokenizer = AutoTokenizer.from_pretrained(name)
    splitter = RecursiveCharacterTextSplitter.from_huggingface_tokenizer(tokenizer, chunk_size=50, chunk_overlap=10)
    results[name] = splitter.split_text(DOCUMENT)
