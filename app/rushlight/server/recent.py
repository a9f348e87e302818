"""The latest requests, for the window to list. Nothing here is text that a client chose."""

import time
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_RECORDS = 200
_KEY = "rushlight.record"


@dataclass
class RequestRecord:
    route: str
    """Empty for a path that is none of ours."""
    arrived: datetime = field(default_factory=datetime.now)
    model: str = ""
    status: int = 0
    error: str = ""
    """An error's code. A stream may have one after its status of 200."""
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    written_tokens: int | None = None
    first_token_s: float | None = None
    """From its arrival, so with any wait for the model."""
    tokens_per_s: float | None = None
    about_drafts: str = ""
    total_s: float | None = None
    """None while it is under way."""
    _began: float = field(default_factory=time.monotonic)

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._began


class RecentRequests:
    """The server's thread writes, and any thread may read."""

    def __init__(self) -> None:
        self._records = deque[RequestRecord](maxlen=MOST_RECORDS)

    def newest_first(self) -> list[RequestRecord]:
        return [replace(record) for record in self._records.copy()]

    def clear(self) -> None:
        self._records.clear()

    def recording(self, app: "ASGIApp", routes: Collection[str]) -> "ASGIApp":
        async def recorded(scope: "Scope", receive: "Receive", send: "Send") -> None:
            path = scope["path"]
            if path.startswith("/v1/models/"):
                path = "/v1/models/{model}"
            record = scope[_KEY] = RequestRecord(path if path in routes else "")
            self._records.appendleft(record)

            async def sending(message: "Message") -> None:
                record.status = message.get("status", record.status)
                await send(message)

            try:
                await app(scope, receive, sending)
            finally:
                record.total_s = record.elapsed_s

        return recorded


def record_of(scope: "Scope") -> RequestRecord:
    record: RequestRecord = scope[_KEY]
    return record
