"""The chat formats, each of which turns a `Chat` into a prompt.

To add one, write a module here with a subclass of `base.ChatFormat`, and give it a row in `choice.CHAT_FORMATS`, which
also says which models have it. It is made with the model's `ModelFiles` and its template variables, and
`harmony/format.py` is a short example.
"""
