"""GGUF files, tokenized as llama.cpp at commit f5e6915 tokenizes them."""
