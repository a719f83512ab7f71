"""Text to ids and back: the pipeline, its stages and the three models. No I/O but its own tables."""
