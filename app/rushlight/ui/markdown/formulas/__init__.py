"""TeX formulas: finding them in a reply, and typesetting them in a child process."""
