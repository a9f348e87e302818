"""What a turn does on the worker's thread. All that it learns leaves through `report`."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from threading import Event
from typing import TYPE_CHECKING

from rushlight.chat.messages import Prompted, TurnReply, TurnRequest
from rushlight.chat.repeat_stop import stop_repeats
from rushlight.errors import TooLong
from rushlight.models.library import InstalledModel
from rushlight.service.requests import counted_in_branch
from rushlight.service.service import Service
from rushlight.service.summarizing import summarize
from rushlight.ui.session.live_turn import LiveEvent
from rushlight.ui.session.model_host import chat_cache

if TYPE_CHECKING:
    from rushlight.service.documents import DocumentService

MakeRequest = Callable[[Event], TurnRequest]


@dataclass(frozen=True)
class NoRoomToContinue:
    """Ends a turn in place of its reply."""


@dataclass(frozen=True)
class TurnWork:
    model: InstalledModel
    chat_id: int
    make_request: MakeRequest
    cancel: Event
    report: Callable[[LiveEvent | TurnReply | NoRoomToContinue], None]

    def reply(
        self, documents: "DocumentService", answer_now: Event, *, place: int, may_repeat: bool
    ) -> None:
        """`place` is the reply's index in its branch."""
        cancel, cache = self.cancel, chat_cache(self.chat_id)
        request = replace(self.make_request(cancel), answer_now=answer_now)
        events = documents.respond(
            self.model, request, cancel, cache=cache, on_progress=self.report
        )
        try:
            with closing(events):
                for event in events if may_repeat else stop_repeats(events, request, cancel):
                    if isinstance(event, Prompted):
                        event = counted_in_branch(event, request, place)
                    self.report(event)
        except TooLong:
            if not request.continue_reply:
                raise
            self.report(NoRoomToContinue())

    def summary(self, service: Service) -> None:
        request, cache = self.make_request(self.cancel), chat_cache(self.chat_id)
        with closing(summarize(service, self.model, request, self.cancel, cache)) as events:
            for event in events:
                self.report(event)
