"""Messages, templates and the turn: the one chat object behind every front."""
