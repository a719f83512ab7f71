"""The ways to turn a chat into a prompt. choice.py picks one for a model."""
