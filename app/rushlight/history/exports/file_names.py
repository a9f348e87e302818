"""Titles as the names of new files, which every system takes and which replace nothing."""

import filecmp
import re
import secrets
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_UNFIT = set('\\/:*?"<>|')
# Control characters, marks that reverse the writing's direction, and what macOS refuses.
_UNFIT_CATEGORIES = ("Cc", "Cf", "Cs", "Cn")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(?=\.|$)", re.I)
_LONGEST_CHARACTERS, _LONGEST_BYTES = 60, 120


def file_stem(title: str) -> str:
    fit = (
        " " if each in _UNFIT or unicodedata.category(each) in _UNFIT_CATEGORIES else each
        for each in unicodedata.normalize("NFC", title[:_LONGEST_CHARACTERS])
    )
    stem = " ".join("".join(fit).split()).encode()[:_LONGEST_BYTES].decode(errors="ignore")
    stem = stem.strip(". …-") or "Chat"
    return f"_{stem}" if _WINDOWS_DEVICE.match(stem) else stem


class NewFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._tried: Counter[str] = Counter()

    def write(self, stem: str, suffix: str, pieces: Iterable[bytes]) -> Path:
        """Whole or not at all. A file of that name which holds just the same stands for it."""
        unfinished = self._folder / f".rushlight-{secrets.token_hex(8)}.part"
        try:
            with unfinished.open("xb") as file:
                file.writelines(pieces)
            while True:
                # Counted without case, so that the folder can be copied to any system.
                self._tried[key := (stem + suffix).casefold()] += 1
                number = self._tried[key]
                name = f"{stem} ({number}){suffix}" if number > 1 else stem + suffix
                if number > 1 and self._tried[name.casefold()]:
                    continue
                self._tried[name.casefold()] += number > 1
                if _put_at(self._folder / name, unfinished):
                    return self._folder / name
        finally:
            with suppress(OSError):
                unfinished.unlink()


def _put_at(path: Path, written: Path) -> bool:
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        with suppress(OSError):
            return filecmp.cmp(written, path, shallow=False)
        return False
    written.replace(path)
    return True
