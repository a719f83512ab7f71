"""One reader for each provider's request format. Each returns the same Conversation."""
