"""Many texts at once: taking them from any kind of column, sharing them among threads, and holding the ids."""
