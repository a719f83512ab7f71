"""The assistant's mask: `trace` notes what the assistant wrote during a render, and `tokens` finds its tokens."""
