"""Lookup tables. Each is read-only once it is built, so threads may share it."""
