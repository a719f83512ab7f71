"""What the servers do. An operation is a synchronous function of a model and a request, and knows no transport."""
