"""OpenAI's chat API on loopback, for other programs on this machine."""

DEFAULT_PORT = 8757
