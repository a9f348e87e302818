"""The chat object behind every front: a loaded model that answers one turn at a time."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event

from rushlight.chat.generation import Generation, Task
from rushlight.chat.messages import Message, TurnEvent, TurnRequest
from rushlight.chat.template import ChatTemplate
from rushlight.chat.turn import Turn
from rushlight.chat.wire import Dialect
from rushlight.engine.files import ModelFiles
from rushlight.engine.model import Model
from rushlight.errors import RushlightError


class Chat:
    """Holds no history: each request brings its own, and the cache is reused by token ids.

    For one thread at a time; any thread may set the cancel flag.
    """

    def __init__(self, model: Model, tool_format: str | None = None) -> None:
        template = ChatTemplate(model.config)
        dialect = Dialect(template, model.tokenizer.as_text, tool_format)
        self._loaded: tuple[Model, Dialect] | None = model, dialect
        self.context_length = model.contract.context
        self.thinking_default = template.thinking_default

    @classmethod
    def load(cls, files: ModelFiles, cache_folder: Path | None = None) -> "Chat":
        return cls(Model.load(files, cache_folder), files.tool_format)

    def close(self) -> None:
        """Frees the model's memory, even if something still refers to this object."""
        if self._loaded:
            self.model.runner.set_aside()
        self._loaded = None

    def respond(self, request: TurnRequest, cancel: Event) -> Iterator[TurnEvent]:
        """Yields the turn's events, and last one Reply.

        A request that cannot start raises before the first event. `cancel` is only read: whoever
        hands a turn over clears it, once, so that a stop that comes first still counts.
        """
        yield from Turn(*self._parts(), self._with_thinking(request), cancel).run()

    def read_ahead(self, request: TurnRequest, cancel: Event) -> None:
        """Reads what will come before the next question. What is wrong is left for that turn."""
        messages = (*request.messages, Message("user", "?"))
        with suppress(RushlightError):
            task = Task(replace(request, messages=messages), (), request.tools)
            list(self.prepare(task, cancel).run(max_tokens=0))

    @property
    def model(self) -> Model:
        return self._parts()[0]

    def prepare(self, task: Task, cancel: Event) -> Generation:
        """One pass, set up as a turn would set it up, and not yet run."""
        task = replace(task, request=self._with_thinking(task.request))
        return Generation(*self._parts(), task, cancel)

    def _parts(self) -> tuple[Model, Dialect]:
        if self._loaded is None:
            raise RushlightError("The model has been unloaded.")
        return self._loaded

    def _with_thinking(self, request: TurnRequest) -> TurnRequest:
        unset = request.thinking is None
        return replace(request, thinking=self.thinking_default) if unset else request
