"""gRPC, over the same runner and operations as HTTP.

ngh2 speaks HTTP/2. `connection` drives it, and makes a `Call` for each stream. The calls of our own service are in
`tokenizer`, and those of health and reflection in `standard`. Only `server` is imported while gRPC is off.
"""
