"""Byte-pair encoding: `encoders` spells a word in symbols, and `merges` joins them."""
