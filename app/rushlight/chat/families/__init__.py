"""How each family writes calls and takes their results: one module for each format."""
