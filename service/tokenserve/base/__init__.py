"""What every other package builds on: limits on work, JSON, files and records, and small helpers."""
