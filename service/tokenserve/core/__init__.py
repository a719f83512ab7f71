"""The operations, with limits, caching and metrics applied once. It knows no transport."""
