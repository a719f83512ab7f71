"""The catalog of published vocabularies, and the small ones that ship with tokenserve."""
