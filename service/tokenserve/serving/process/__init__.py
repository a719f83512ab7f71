"""A running server: its start, its workers, and its reloads."""
