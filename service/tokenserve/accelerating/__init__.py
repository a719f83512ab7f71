"""Runs tiktoken's and transformers' own tokenizers on the engine, with the same results.

`libraries` finds the adapter for an object or a process, and `tiktoken` and `transformers` are the adapters. An adapter
keeps the real object, replaces its hot call, and leaves the rest to the original. `versions` lists the tested versions.
"""
