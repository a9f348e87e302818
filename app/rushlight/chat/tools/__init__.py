"""What a model may call: the built-in tools, the user's own, and how a call is run."""
