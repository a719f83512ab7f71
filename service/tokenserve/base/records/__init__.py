"""Reads files of records: JSON Lines, JSON and CSV."""
