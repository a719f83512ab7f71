"""Split patterns: the common ones by name, and any other translated from its own dialect."""
