"""Guesses at the next tokens of a reply, which the model checks several at a time."""
