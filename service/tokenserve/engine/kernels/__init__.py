"""The compiled loops. They work on UTF-8 bytes, without the GIL, and trust tables checked at load."""
