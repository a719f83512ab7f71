"""People's own logs: flat rows, and records of their own around a request, a reply or a usage."""
