"""The compiled parts of the adapter for transformers."""
