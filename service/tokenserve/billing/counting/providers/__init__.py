"""Each provider's framing of a Conversation. None is published; docs/accuracy.md says how they were fitted."""
