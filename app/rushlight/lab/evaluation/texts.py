"""The text that is scored, and its windows."""

from pathlib import Path

from rushlight.engine.tokenizer import Tokenizer
from rushlight.errors import RushlightError
from rushlight.paths import bundled

WINDOW = 512
LONGEST_TEXT = 2_000_000


def builtin_text() -> str:
    return read_scored_text(bundled("resources") / "eval" / "text.txt")


def read_scored_text(path: Path) -> str:
    if not (text := read_limited(path, LONGEST_TEXT)).strip():
        raise RushlightError(f"{path} has no text.")
    return text


def read_limited(path: Path, longest: int) -> str:
    """With every kind of line end as a newline, so that Windows' copy of a file scores the same."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(longest + 1)
    except UnicodeDecodeError:
        raise RushlightError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise RushlightError(f"Cannot read {path}: {error.strerror}.") from error
    if "\0" in text:
        raise RushlightError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    if len(text) > longest:
        raise RushlightError(f"{path} is too long: the limit is {longest:,} characters.")
    return text


def cut_windows(tokenizer: Tokenizer, text: str, window: int = WINDOW) -> list[list[int]]:
    """Runs of at most `window` ids that do not overlap, each after the tokenizer's own BOS.

    A window's first id is only read, and all the others are predicted.
    """
    tokens, start = tokenizer.encode(tokenizer.as_text(text)), tokenizer.leading_ids
    if (step := window - len(start)) < 1:
        raise RushlightError(f"A window of {window} tokens has no room for text.")
    windows = (start + tokens[first : first + step] for first in range(0, len(tokens), step))
    if not (scored := [ids for ids in windows if len(ids) > 1]):
        raise RushlightError("The text is too short: there is no token to predict.")
    return scored
