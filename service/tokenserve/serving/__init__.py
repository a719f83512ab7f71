"""The service: its settings, what it does for a request, its two protocols, and its processes."""
