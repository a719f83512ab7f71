"""Each provider's framing of a Conversation. None is published; docs/billing.md says how they were fitted."""
