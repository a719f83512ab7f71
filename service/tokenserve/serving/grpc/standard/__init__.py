"""gRPC's standard services for health and reflection. They need no API key, and are not logged or counted."""
