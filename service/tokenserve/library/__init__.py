"""The product, in plain synchronous code that needs no server: models, their names, estimates and comparisons."""
