"""Output that keeps to a choice, a regex, a JSON schema or a grammar."""
