"""The stages that rewrite text."""
