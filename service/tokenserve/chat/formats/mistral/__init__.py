"""Mistral's own chat format, in each version that mistral-common 1.13 has."""
