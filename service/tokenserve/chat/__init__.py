"""From a chat, in whatever form it was sent, to the prompt that its model reads."""
