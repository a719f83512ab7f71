"""What the service does, whichever protocol asks. An operation is a synchronous function that knows no transport:

    def count(model: Model, request: CountRequest, context: RequestContext) -> Reply:

A new one has two parts here:

1. Its request's schema goes in `requests.py`. The schema's `model_in` finds the model, and its `estimated_work` tells
   the runner whether the request needs a thread. With a field named `text`, its route also takes a plain text.
2. The function goes in `tokens.py`, `texts.py` or `estimates.py`. It tokenizes through `cached_calls.py` or under the
   context's budget, so that the limits hold. Its docstring becomes the route's description.

Its path and its example go in `http/routes`. For gRPC, add it to `tokenizer.proto` and to `UNARY` in `handlers.py`.
"""
