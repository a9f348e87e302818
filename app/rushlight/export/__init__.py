"""Checkpoints to `.pte` files and weightless graphs. Only `program` imports torch."""
