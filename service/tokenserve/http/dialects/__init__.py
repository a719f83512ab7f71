"""Other servers' routes, each with its origin's defaults and shapes, translated onto the core."""
