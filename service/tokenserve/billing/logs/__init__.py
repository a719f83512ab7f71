"""Reads what a log's record says of a request: its model, its usage, its time and its tier."""
