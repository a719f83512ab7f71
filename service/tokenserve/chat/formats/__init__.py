"""The chat formats, each of which turns a `Chat` into a prompt.

To add one, write a module here with a subclass of `base.ChatFormat`, and give it a row in `choice.CHAT_FORMATS`, which
also says which models have it. `deepseek/v32.py` is a short example.
"""
