"""gRPC over the same core as HTTP."""
