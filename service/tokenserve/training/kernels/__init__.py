"""The trainers' compiled loops."""
