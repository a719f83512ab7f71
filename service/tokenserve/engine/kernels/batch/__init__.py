"""Many texts in one call: reading them in place, encoding them, and putting the special tokens around each."""
