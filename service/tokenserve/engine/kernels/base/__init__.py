"""What every kernel builds on: memory, UTF-8, Python strings, and the C and vector code."""
