"""The stages that cut text into words."""
