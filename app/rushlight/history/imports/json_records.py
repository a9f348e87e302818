"""A JSON file read a record at a time: the items of an array, or one value after another.

So a large export takes little memory, holds up other threads briefly, and gives up whatever comes
before a cut.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from rushlight.errors import RushlightError

_CHUNK_BYTES = 1 << 18
# A fault this far before the end of what has been read is not for want of the rest.
_LONGEST_TOKEN = 16
_DECODER = json.JSONDecoder()
_OPENING = re.compile(rb"\s*[\[{]")
_SPACE = re.compile(r"[\s\ufeff]*")


class NotJson(RushlightError):
    def __init__(self, opening: str = "") -> None:
        begins = f" (it begins “{opening}”)" if opening and opening.isprintable() else ""
        super().__init__(f"it is not JSON, a zip or a folder{begins}")


class DamagedLine(RushlightError):
    def __init__(self, line: int) -> None:
        super().__init__(f"it is cut short or damaged at line {line:,}")


def read_records(stream: IO[bytes], on_read: Callable[[int], None]) -> Iterator[Any]:
    """In JSON Lines, a bad line is yielded as a `DamagedLine`, since the next may be sound."""
    text = _Window(stream, on_read)
    if not text.peek():
        raise RushlightError("it is empty")
    if text.peek() not in "[{":
        raise NotJson(text.opening())
    is_first = True
    while text.peek():
        if is_first and text.take("["):
            yield from _items(text)
        else:
            try:
                yield text.value()
            except DamagedLine as damage:
                if is_first:
                    raise
                yield damage
                text.skip_line()
        is_first = False


def _items(text: "_Window") -> Iterator[Any]:
    while not text.take("]"):
        yield text.value()
        if not text.take(",") and text.peek() != "]":
            raise text.damage()


class _Window:
    """The part of the text that has been read and not yet parsed."""

    def __init__(self, stream: IO[bytes], on_read: Callable[[int], None]) -> None:
        self._stream, self._on_read = stream, on_read
        self._unread = stream.read(4)
        self._decoder = codecs.getincrementaldecoder(json.detect_encoding(self._unread))()
        self._text, self._place, self._lines_before = "", 0, 0

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            space = _SPACE.match(self._text, self._place)
            self._place = space.end() if space else self._place
            if self._place < len(self._text) or not self._read_more():
                return self._text[self._place : self._place + 1]

    def opening(self) -> str:
        return self._text[self._place : self._place + 20].splitlines()[0]

    def take(self, mark: str) -> bool:
        is_next = self.peek() == mark
        self._place += is_next
        return is_next

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._place)
            except json.JSONDecodeError as error:
                at_end = error.pos > len(self._text) - _LONGEST_TOKEN
                if not ((at_end or error.msg.startswith("Unterminated")) and self._read_more()):
                    raise self.damage(error.pos) from error
            except (RecursionError, ValueError) as error:  # The second is for a huge number.
                raise self.damage() from error
            else:
                self._place = end
                return value

    def skip_line(self) -> None:
        while (end := self._text.find("\n", self._place)) < 0 and self._read_more():
            pass
        self._place = len(self._text) if end < 0 else end

    def damage(self, place: int | None = None) -> DamagedLine:
        return DamagedLine(self._lines_before + self._text.count("\n", 0, place or self._place) + 1)

    def _read_more(self) -> bool:
        """Three times what is waiting, so that a long value is not parsed often."""
        wanted = max(_CHUNK_BYTES, 3 * (len(self._text) - self._place))
        data, self._unread = self._unread + self._stream.read(wanted), b""
        if not data:
            return False
        self._on_read(len(data))
        try:
            more = self._decoder.decode(data)
        except UnicodeError as error:
            if not (self._text or _OPENING.match(data)):
                raise NotJson from error
            raise RushlightError("it is not Unicode text. Save it as UTF-8") from error
        self._lines_before += self._text.count("\n", 0, self._place)
        self._text, self._place = self._text[self._place :] + more, 0
        return True
