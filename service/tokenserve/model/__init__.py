"""A tokenizer with its chat format and its names, and the config and the registry of such models."""
