"""The chat formats of DeepSeek 3.2, 4 and 4.1."""
