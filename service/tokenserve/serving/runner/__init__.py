"""The one place for keys, admission, the cache, threads, cancellation, metrics and logs. HTTP and gRPC share it."""
