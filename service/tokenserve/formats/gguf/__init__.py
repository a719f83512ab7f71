"""GGUF files, tokenized as llama.cpp build 9222 tokenizes them."""
