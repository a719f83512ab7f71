"""From the bytes of a request's body to its fields: compression, charsets, query strings and forms."""
