"""The three trainers. Each writes a tokenizer.json."""
