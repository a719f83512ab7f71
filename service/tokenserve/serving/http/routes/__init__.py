"""tokenserve's own routes and the providers' counting routes, with their OpenAPI document.

To add a route that takes a body:

1. Write its request's schema and its operation in `serving/operations`, whose docstring says how.
2. Write its reply's schema in `replies.py`.
3. Give it its path with one line in `tokens.py`, or in `billing.py` if it is about prices:

       router.post("/v1/count", response_model=replies.CountReply)(tokens.count)

4. Give it an example in `examples.py`, under the operation's name in camelCase.

A route with no body is an async function, like those in `status.py`. A route that copies another server's goes
in `http/dialects`. A new router must be listed in `serving/app.py`.
"""
