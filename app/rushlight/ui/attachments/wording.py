"""What the window says about an attachment."""

from rushlight.errors import RushlightError
from rushlight.media.attachment import Attachment
from rushlight.ui.attachments.inspector import Cost, NeedsOtherModel


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}"


def length(clip: Attachment) -> str:
    return clock(max(1, round(clip.seconds)))


def cost(value: Cost | None) -> str:
    if isinstance(value, RushlightError):
        return "Not for this model" if isinstance(value, NeedsOtherModel) else "Cannot be sent"
    return f"{value:,} token{'s' * (value > 1)}" if value else ""


def joined(*facts: str) -> str:
    return " · ".join(filter(None, facts))
