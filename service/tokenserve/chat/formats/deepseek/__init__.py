"""The chat formats of DeepSeek 3.2 and 4. Each writes one text, in which a client's special tokens are parsed too."""
