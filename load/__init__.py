"""Benchmarks and load tests. They are not part of the package."""
