"""HTTP over the core: the app, its routes and its server."""
