"""Every preference, declared once: the file, its checks and the dialog are made from this."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from PySide6.QtCore import QSaveFile

from rushlight.chat.messages import MAX_MESSAGE_CHARACTERS
from rushlight.engine.cores import MOST_THREADS
from rushlight.engine.devices.choice import DeviceChoice
from rushlight.history.records import Count
from rushlight.ui.controls.theme import Scheme

FILE_NAME = "window.json"

_KEY = re.compile(r'"(\w+)"\s*:\s*')
_END_OF_VALUE = re.compile(r"[ \t]*(,(?!\d)|[}\r\n#/]|$)")

Section = Literal["General", "Chats", "Performance"]
Control = Literal["switch", "segments", "list", "number", "text", "draft"]


@dataclass(frozen=True, eq=False)
class Shown:
    """How the dialog shows a preference."""

    section: Section
    control: Control
    label: str
    about: str
    choices: Mapping[Any, str] = field(default_factory=dict)
    """The words for each value. A box shows those for its empty value."""
    source: Literal["models", "presets", "screen", None] = None
    """What adds to the choices, or limits them."""
    unit: str = ""


# fmt: off
class Preferences(msgspec.Struct):
    version: int = 1

    scheme: Annotated[Scheme, Shown(
        "General", "segments", "Theme", "System follows your desktop.",
        {"system": "System", "light": "Light", "dark": "Dark"},
    )] = "system"
    zoom: Annotated[int, Meta(ge=80, le=200), Shown(
        "General", "list", "Zoom", "The size of everything in the window.",
        {percent: f"{percent}%" for percent in (80, 90, 100, 110, 125, 150, 175, 200)},
        "screen", "%",
    )] = 100
    send_key: Annotated[Literal["enter", "ctrl+enter"], Shown(
        "General", "segments", "Send with", "Shift+Enter always starts a new line.",
        {"enter": "Enter", "ctrl+enter": "Ctrl+Enter"},
    )] = "enter"
    plain: Annotated[bool, Shown(
        "General", "switch", "Plain mode",
        "Hide the lab, the servers and the chat's settings, which stay in force.",
    )] = False

    default_model: Annotated[str, Shown(
        "Chats", "list", "Default model", "Chosen at the start, and for each new chat.",
        {"": "The one used last"}, "models",
    )] = ""
    default_preset: Annotated[str, Shown(
        "Chats", "list", "Default preset", "New chats start with its settings.",
        {"": "None"}, "presets",
    )] = ""
    default_system_prompt: Annotated[str, Meta(max_length=MAX_MESSAGE_CHARACTERS), Shown(
        "Chats", "text", "Default system prompt",
        "For new chats, unless the default preset or the chat's folder has one.",
        {"": "How the model should behave"},
    )] = ""
    thinking: Annotated[bool | None, Shown(
        "Chats", "list", "Think in new chats", "Follows the Think switch, as you last set it.",
        {None: "As the model does", True: "On", False: "Off"},
    )] = None
    write_titles: Annotated[bool, Shown(
        "Chats", "switch", "Let the model write titles",
        "After the first reply. A title that you gave is never replaced.",
    )] = True

    device: Annotated[DeviceChoice, Shown(
        "Performance", "segments", "Device",
        "Auto takes the GPU for a model that passes a check. After a change, models load again.",
        {"auto": "Auto", "cpu": "CPU", "gpu": "GPU"},
    )] = "auto"
    threads: Annotated[Annotated[int, Meta(ge=1, le=MOST_THREADS)] | None, Shown(
        "Performance", "number", "Threads",
        "One for each performance core is usually fastest. After a change, models load again.",
        {None: "Automatic"},
    )] = None
    memory_budget_gb: Annotated[Annotated[float, Meta(ge=0.1, le=10_000)] | None, Shown(
        "Performance", "number", "Memory budget",
        "Past it, idle models and caches are unloaded.",
        {None: "Automatic"}, unit="GB",
    )] = None
    unload_after_minutes: Annotated[int, Meta(ge=0, le=7 * 24 * 60), Shown(
        "Performance", "list", "Unload when idle",
        "Free the memory after a time with no typing, reply or served request.",
        {0: "Never", 1: "After 1 minute", 5: "After 5 minutes", 20: "After 20 minutes",
         60: "After 1 hour"}, unit=" minutes",
    )] = 0
    speculate: Annotated[bool, Shown(
        "Performance", "switch", "Write faster with drafts",
        "Guess the next words, and check several at once. The reply is the same.",
    )] = True
    draft_models: Annotated[dict[str, str], Shown(
        "Performance", "draft", "Draft model",
        "Without one, guesses come from the chat's own text.", {"": "None"},
    )] = {}
    """By the name of the model that each drafts for."""
    # fmt: on

    # What the window remembers by itself.
    sidebar_open: bool = True
    settings_open: bool = False
    model: str = ""
    speech_model: str = ""
    speech_language: str = ""
    """A code, or nothing to have it detected."""
    always_dictate: bool = False
    """The microphone gives text even to a model that hears."""
    chat: Count = 0
    geometry: bytes = b""

    @classmethod
    def read(cls, home: Path) -> "Preferences":
        """Whatever is missing or wrong gets its default, and costs no other preference."""
        try:
            stored = (home / FILE_NAME).read_bytes()
        except OSError:
            return cls()
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(stored, type=cls)
        return cls(**salvage(stored)[0])

    def write(self, home: Path) -> bool:
        """Replaces the file whole or, if the disk refuses, leaves the old one."""
        file = QSaveFile(str(home / FILE_NAME))
        if not file.open(QSaveFile.OpenModeFlag.WriteOnly):
            return False
        file.write(msgspec.json.format(msgspec.json.encode(self)))
        return file.commit()


@dataclass(frozen=True)
class Declaration:
    name: str
    annotation: Any
    shown: Shown | None

    def checked(self, value: Any) -> Any:
        """Raises `ValueError`. A value may be as a person writes it: "150" for 150."""
        value = msgspec.convert(value, self.annotation, strict=False)
        msgspec.json.encode(value)  # Half of a surrogate pair could never be saved.
        return value


@cache
def declarations() -> dict[str, Declaration]:
    found = {}
    for name, annotation in Preferences.__annotations__.items():
        notes = getattr(annotation, "__metadata__", ())
        shown = next((note for note in notes if isinstance(note, Shown)), None)
        found[name] = Declaration(name, annotation, shown)
    return found


def shown(name: str) -> Shown:
    found = declarations()[name].shown
    assert found, f"{name} is not in the dialog"
    return found


def salvage(stored: bytes) -> tuple[dict[str, Any], list[str]]:
    """The good values in a file that may not even be JSON, and the names of the bad ones."""
    text = stored.decode(json.detect_encoding(stored), errors="replace")
    decoder = json.JSONDecoder(strict=False)
    good, bad, place = {}, [], 0
    while key := _KEY.search(text, place):
        name, place = key[1], key.end()
        try:
            value, end = decoder.raw_decode(text, place)
            if not _END_OF_VALUE.match(text, end):
                raise ValueError("Only its start was read, as before a quote inside a text.")
            place = end
            if name in declarations():
                good[name] = declarations()[name].checked(value)
        except (ValueError, RecursionError):
            bad.append(name)
    return good, [name for name in declarations() if name in bad]
