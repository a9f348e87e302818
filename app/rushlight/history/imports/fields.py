"""Another program's JSON, in which any field may be missing, null or of a new kind."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from rushlight.history.exports.chat_file import LATEST_TIME


class Fields:
    """An object. Asking for what it does not have gives an empty value of the kind asked for."""

    def __init__(self, value: object) -> None:
        self.raw: dict[str, Any] = value if isinstance(value, dict) else {}

    def __bool__(self) -> bool:
        return bool(self.raw)

    def __contains__(self, name: str) -> bool:
        return name in self.raw

    def __getitem__(self, name: str) -> "Fields":
        return Fields(self.raw.get(name))

    def get(self, name: str) -> Any:
        return self.raw.get(name)

    def text(self, *names: str) -> str:
        """The first of these that has any."""
        for name in names:
            if isinstance(value := self.raw.get(name), str) and value:
                return sound_text(value)
        return ""

    def key(self, *names: str) -> str:
        """An id, which may be a number."""
        for name in names:
            if isinstance(value := self.raw.get(name), str | int | float) and value != "":
                return sound_text(str(value))
        return ""

    def values(self, name: str) -> list[Any]:
        return value if isinstance(value := self.raw.get(name), list) else []

    def each(self, name: str) -> list["Fields"]:
        return [Fields(item) for item in self.values(name) if isinstance(item, dict)]

    def number(self, name: str) -> float:
        """Zero unless it is positive and finite."""
        with suppress(TypeError, ValueError, OverflowError):
            if 0 < (value := float(self.raw.get(name, 0))) < 1e30:
                return value
        return 0.0

    def time(self, *names: str) -> float | None:
        """In Unix seconds, from those, from a smaller unit or from ISO 8601."""
        for name in names:
            if not (seconds := self.number(name)):
                with suppress(ValueError, OverflowError):
                    moment = datetime.fromisoformat(self.text(name))
                    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            while seconds >= LATEST_TIME:
                seconds /= 1000
            if seconds > 0:
                return seconds
        return None


def sound_text(text: str) -> str:
    """JavaScript can cut an emoji in two, and half of one cannot be stored."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def unpacked(value: Any) -> Any:
    """What a text holds, if that is JSON. Anything else is itself."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def as_text(value: object) -> str:
    if value is None:
        return ""
    return sound_text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
