"""Harmony, the chat format of gpt-oss."""
