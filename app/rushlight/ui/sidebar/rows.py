"""What the sidebar lists: folders with their chats, then the other chats under their dates."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from rushlight.history.folders import Folder
from rushlight.history.records import ChatSummary, SearchHit

_PERIODS = (0, "Today"), (1, "Yesterday"), (7, "Past week"), (30, "Past month")


@dataclass(frozen=True)
class ListHeading:
    text: str


@dataclass(frozen=True)
class FolderRow:
    folder: Folder
    chat_ids: tuple[int, ...]


ListRow = ListHeading | FolderRow | SearchHit


def list_rows(
    folders: Iterable[Folder], chats: Sequence[ChatSummary], today: date
) -> list[ListRow]:
    """`chats` has the pinned ones first, and then the latest."""
    inside: dict[int | None, list[ChatSummary]] = {}
    for chat in chats:
        inside.setdefault(chat.folder_id, []).append(chat)
    rows: list[ListRow] = []
    for folder in folders:
        own = inside.get(folder.id, [])
        rows.append(FolderRow(folder, tuple(chat.id for chat in own)))
        rows += () if folder.collapsed else (SearchHit(chat, None, "") for chat in own)
    heading = [ListHeading("Folders")] if rows else []
    return [*heading, *rows, *_under_dates(inside.get(None, ()), today)]


def text_of(row: ListRow) -> str:
    if isinstance(row, SearchHit):
        return row.chat.title
    return row.folder.name if isinstance(row, FolderRow) else row.text


def _under_dates(chats: Iterable[ChatSummary], today: date) -> Iterator[ListRow]:
    last, period, since = "", "", float("inf")
    for chat in chats:
        if not chat.pinned and chat.updated_at < since:
            period, since = _period(chat.updated_at, today)
        if (heading := "Pinned" if chat.pinned else period) != last:
            yield ListHeading(last := heading)
        yield SearchHit(chat, None, "")


def _period(timestamp: float, today: date) -> tuple[str, float]:
    """Its name, and when it began."""
    day = date.fromtimestamp(timestamp)
    recent = (
        (name, today - timedelta(days)) for days, name in _PERIODS if (today - day).days <= days
    )
    name, first = next(recent, (f"{day:%B %Y}", day.replace(day=1)))
    # Windows has no timestamp for a local time near 1970, which an import may have.
    return name, datetime.combine(first, time()).timestamp() if first.year > 1970 else timestamp
