"""HTTP: `protocol` parses a connection's bytes, `dispatcher` finds each request's route, and `bodies` reads it."""
