"""Showing text from models and files on a terminal, where it must not act as commands."""

# Each control character but tab and newline becomes its visible symbol.
_SYMBOLS = {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\t\n"}
_SYMBOLS |= dict.fromkeys(range(0x7F, 0xA0), 0xFFFD)


def printable(text: str) -> str:
    return text.translate(_SYMBOLS)
