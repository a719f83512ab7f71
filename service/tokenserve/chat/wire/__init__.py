"""Each wire form that a chat is sent in, read into the one `Chat` value as vLLM 0.35 reads it."""
