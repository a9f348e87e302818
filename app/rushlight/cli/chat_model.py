"""The model that answers in the terminal, which a conversation may change."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from threading import Event
from typing import Any

from rushlight.chat.messages import TurnEvent, TurnReply, TurnRequest
from rushlight.chat.policy import Policy
from rushlight.cli.reply_output import cancel_on_interrupt, show_progress
from rushlight.errors import Cancelled, RushlightError
from rushlight.models.library import InstalledModel
from rushlight.service.documents import DocumentService
from rushlight.service.requests import sampling_for
from rushlight.service.service import Service


class ChatModel:
    """`chosen` has the sampling options that go over each model's recommended ones."""

    def __init__(
        self,
        service: Service,
        documents: DocumentService,
        installed: InstalledModel,
        chosen: Mapping[str, Any],
        policy: Policy,
    ) -> None:
        self._service, self._documents = service, documents
        self._chosen, self._policy = chosen, policy
        self.load(installed)

    def load(self, installed: InstalledModel) -> None:
        """After a failure or a stop, the last model still answers."""
        sampling = sampling_for(installed, self._chosen, self._policy)
        with cancel_on_interrupt() as cancel, self._service.use(installed, cancel) as loaded:
            if cancel.is_set():
                raise Cancelled
            self.context_length = loaded.context_length
            self.thinking_default = loaded.thinking_default
        self.installed, self.sampling = installed, sampling

    def respond(self, request: TurnRequest, cancel: Event) -> Iterator[TurnEvent]:
        return self._documents.respond(self.installed, request, cancel, on_progress=show_progress)

    def save_record(self, path: Path, request: TurnRequest, reply: TurnReply) -> None:
        from rushlight.cli.lab_input import working
        from rushlight.lab.parity.exchanges import export_record
        from rushlight.lab.replay import Exchange

        if reply.withdrawn or reply.finish_reason == "error":
            return
        model, exchange = self.installed, Exchange.of(request, reply)
        with working() as (cancel, on_progress), self._service.use(model, cancel) as loaded:
            record = export_record(loaded, model, exchange, cancel, on_progress)
        try:
            path.write_text(record.to_json(), encoding="utf-8")
        except OSError as error:
            raise RushlightError(f"Cannot write {path}: {error.strerror}.") from error
