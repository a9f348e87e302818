"""What a message's row shows, and what the user can ask of it."""

from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal

from rushlight.chat.tools.tool import ToolProgress
from rushlight.history.records import StoredMessage
from rushlight.service.ways_on import NO_OUTLOOK, Outlook

ICON_INSET = 6
"""Rows of icon buttons start this far left of the text, so that the icons line up with it."""


@dataclass(frozen=True)
class RowState:
    message: StoredMessage
    versions: tuple[int, ...] = ()
    is_last: bool = False
    phase: str = ""
    """What the turn is doing, while this reply is being written."""
    busy: bool = False
    """A reply is being written, here or in another chat."""
    context_starts_here: bool = False
    """The model did not see the messages above this one."""
    asking: tuple[int, int] | None = None
    """The round and the call in it that waits to be allowed."""
    progress: ToolProgress | None = None
    """Of the call that is running."""
    plain: bool = False
    outlook: Outlook = NO_OUTLOOK
    """How to go on, from the last message."""


class MessageRequests(QObject):
    """A signal about one message carries its `StoredMessage` first."""

    edit_began = Signal(object)
    edit_changed = Signal(object)
    edit_submitted = Signal(object, str)
    edit_ended = Signal(object)
    delete = Signal(object)
    regenerate = Signal(object)
    regenerate_with_other = Signal(object, object)
    """With the point on the screen where the list of models should open."""
    resume = Signal(object)
    go_on = Signal(object, str)
    """With a `WayOn`."""
    inspect = Signal(object)
    step_version = Signal(object, int)
    call_answered = Signal(str)
    """An `Answer`."""
    refused = Signal(str)
