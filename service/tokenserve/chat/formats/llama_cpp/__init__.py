"""A chat template as llama.cpp's server applies it, which differs from the way of vLLM and transformers."""
