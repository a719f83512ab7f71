"""The last stage of a chain, which turns words into ids, and the cache of words that it has seen."""
