"""The compiled loops that rendering a chat spends its time in."""
