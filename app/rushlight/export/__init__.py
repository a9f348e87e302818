"""Checkpoints to `.pte` files and weightless graphs. Nothing else imports torch."""
