"""Other servers' routes, each with its origin's defaults and shapes, made of the same steps as the native ones."""
