"""HTTP/1.1 on one connection, in place of uvicorn's own protocol class."""
