"""Text from and to a terminal, where what models and files say must not act as commands."""

import click

from rushlight.errors import RushlightError

_LONGEST_INPUT = 1_000_000
# Each control character but tab and newline becomes its visible symbol.
_SYMBOLS = {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\t\n"}
_SYMBOLS |= dict.fromkeys(range(0x7F, 0xA0), 0xFFFD)


def printable(text: str) -> str:
    return text.translate(_SYMBOLS)


def read_input(what: str, path: str = "-", longest: int = _LONGEST_INPUT) -> str:
    """A file's text, or standard input's. `what` names it in an error."""
    try:
        with click.open_file(path, encoding="utf-8-sig") as source:
            text: str = source.read(longest + 1)
    except UnicodeDecodeError:
        raise RushlightError(f"The {what} is not valid text. Save it as UTF-8.") from None
    except OSError as error:
        raise RushlightError(f"Cannot read the {what} from {path}: {error.strerror}.") from error
    if len(text) > longest:
        raise RushlightError(f"The {what} is too long: the limit is {longest:,} characters.")
    return text
