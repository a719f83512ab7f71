"""Results for hot strings: in this process, and in Redis for every worker and replica."""
