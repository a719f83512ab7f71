"""Jinja chat templates, rendered as transformers renders them and given what vLLM gives them."""
