"""One reader for each file format. Each returns the same description of a pipeline."""
