"""Version 1 of the gRPC contract. `make proto` regenerates the Python from tokenizer.proto."""
