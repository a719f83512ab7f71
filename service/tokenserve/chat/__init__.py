"""From a chat, in whatever form it was sent, to the prompt that its model reads.

A reader in `wire` makes a `Chat` of a request, and a chat format in `formats` makes a prompt of that. `renderer` joins
the two for one model. To add a chat format, see `formats/__init__.py`.
"""
