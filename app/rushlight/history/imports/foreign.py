"""A chat as another program has it, in the few terms that all of them share."""

import binascii
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from rushlight.chat.messages import Outcome, Role
from rushlight.errors import RushlightError
from rushlight.history.imports.bundles import BundledFile
from rushlight.history.imports.fields import Fields, as_text, unpacked
from rushlight.media.attachment import MAX_FILE_BYTES

_THINKING_MARKS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning")},
    "[THINK]": "[/THINK]",
    "<|channel|>analysis<|message|>": "<|start|>assistant<|channel|>final<|message|>",
}
_THINKING = re.compile(rf"\s*({'|'.join(map(re.escape, _THINKING_MARKS))})")


@dataclass(frozen=True)
class Words:
    text: str


@dataclass(frozen=True)
class Thought:
    text: str
    seconds: float = 0.0


@dataclass(frozen=True)
class ForeignFile:
    name: str
    load: Callable[[], bytes] | None = None
    """None if the export only names the file."""
    transcript: str = ""

    @classmethod
    def of_text(cls, name: str, text: str) -> Self:
        return cls(name, text.encode if text else None)

    @classmethod
    def of_base64(cls, name: str, encoded: str, transcript: str = "") -> Self:
        def load() -> bytes:
            try:
                return binascii.a2b_base64(encoded)
            except ValueError as error:
                raise RushlightError(f"{name} is not Base64.") from error

        return cls(name, load if encoded else None, transcript)

    @classmethod
    def of_address(cls, name: str, address: str) -> Self:
        """Only a `data:` address holds its file. No other is followed."""
        held = address.partition(";base64,")[2] if address.startswith("data:") else ""
        return cls.of_base64(name, held)

    @classmethod
    def of_bundled(cls, name: str, file: BundledFile | None) -> Self:
        return cls(name, (lambda: file.read(MAX_FILE_BYTES)) if file else None)


@dataclass(frozen=True)
class ForeignCall:
    name: str
    arguments: Any
    key: str = ""


@dataclass(frozen=True)
class ForeignResult:
    """Of the call with this key or, without one, of the first that has none yet."""

    text: str
    key: str = ""
    outcome: Outcome = "done"
    files: tuple[ForeignFile, ...] = ()
    name: str = "tool"
    """For a result whose call the export does not have."""


@dataclass(frozen=True)
class Unknown:
    """Content that Rushlight has no place for."""

    kind: str = "Parts of messages, of kinds that Rushlight does not know"


Piece = Words | Thought | ForeignFile | ForeignCall | ForeignResult | Unknown


@dataclass
class ForeignMessage:
    key: str
    parent: str
    """Empty, or the key of nothing, for a first message."""
    role: Role | None
    """None for a node that only holds others together."""
    pieces: list[Piece] = field(default_factory=list)
    created_at: float | None = None
    model: str = ""
    continues: bool = False
    """It is more of the reply before it, as a tool's result is."""
    chosen: bool = False
    """Among its versions."""


@dataclass
class ForeignChat:
    key: str
    title: str
    messages: list[ForeignMessage]
    current: str = ""
    """The key of a message on the branch that was on show."""
    created_at: float | None = None
    updated_at: float | None = None
    system_prompt: str = ""
    draft: str = ""
    pinned: bool = False
    folder: str = ""
    left_out: Counter[str] = field(default_factory=Counter)
    """By kind, each a plural noun with a capital."""


def role_of(name: str) -> Role | None:
    roles: dict[str, Role] = {
        "user": "user",
        "system": "system",
        "developer": "system",
        "assistant": "assistant",
        "tool": "assistant",
    }
    return roles.get(name)


def with_thinking(text: str) -> Iterator[Piece]:
    """A reply that opens with the model's own marks around its reasoning."""
    if opening := _THINKING.match(text):
        thought, _, text = text[opening.end() :].partition(_THINKING_MARKS[opening[1]])
        yield Thought(thought.removesuffix("<|end|>").strip())
        text = text.lstrip()
    yield Words(text)


def result_of(output: Any, key: str = "", outcome: Outcome = "done") -> ForeignResult:
    """From a text, any JSON value, or a list of texts and pictures such as MCP gives."""
    listed = unpacked(output)
    listed = listed.get("content") if isinstance(listed, dict) else listed
    texts, files = [], []
    for part in map(Fields, listed if isinstance(listed, list) and listed else [None]):
        kind = part.text("type")
        if kind in ("text", "input_text", "output_text"):
            texts.append(part.text("text"))
        elif kind == "image":
            files.append(ForeignFile.of_base64("Picture", part.text("data")))
        elif kind == "input_image":
            files.append(ForeignFile.of_address("Picture", part.text("image_url")))
        else:
            return ForeignResult(as_text(output), key, outcome)
    return ForeignResult("\n".join(texts), key, outcome, tuple(files))
