"""gRPC, over the same runner and operations as HTTP."""
