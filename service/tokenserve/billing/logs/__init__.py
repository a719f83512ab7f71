"""Turns logs into a bill. A format reads a log's lines as calls, each call is kept once, and then they are priced."""
