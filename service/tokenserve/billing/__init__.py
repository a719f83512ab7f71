"""How hosted providers count a request, and what they charge for it."""
