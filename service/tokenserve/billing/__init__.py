"""Hosted models, how their providers count a request, and what they charge for it."""
