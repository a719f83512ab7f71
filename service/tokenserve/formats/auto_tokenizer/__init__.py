"""The tokenizer classes of transformers, which rebuild a folder's pipeline whatever its tokenizer.json says."""
