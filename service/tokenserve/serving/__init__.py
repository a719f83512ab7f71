"""The service: its settings, what it does for a request, its two protocols, and its processes.

A request arrives in `http` or `grpc`, which hand it to the `runner`, which calls one of the `operations`. `app.py`
lists the routes, and `process` runs the workers that serve them. To add a route, see `http/routes/__init__.py`.
"""
