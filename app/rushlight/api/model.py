"""A loaded model, and chatting with it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from threading import Event
from typing import Any, Literal, Self

from rushlight.api.format import Format
from rushlight.api.reply import Delta, Reply, public_reply
from rushlight.api.runner import Runner
from rushlight.api.session import Session
from rushlight.chat import messages as inner
from rushlight.chat.openai_messages import read_messages
from rushlight.chat.prompt import check_messages
from rushlight.chat.tools.from_function import tool_from_function
from rushlight.engine.devices.choice import checked_device
from rushlight.errors import RushlightError
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder
from rushlight.service.drafting import Drafting


class Model:
    """Get one from `load`. It keeps no history, and threads may share it."""

    def __init__(self, name: str, session: Session) -> None:
        self._name, self._session = name, session

    @property
    def name(self) -> str:
        """With its variant."""
        return self._name

    @property
    def context_length(self) -> int:
        """In tokens, for the prompt and the reply together."""
        return self._session.context_length

    @property
    def runner(self) -> Runner:
        """It shares its cache with `chat`."""
        return Runner(self._session)

    def chat(
        self,
        messages: str | Sequence[Mapping[str, Any]],
        *,
        sampling: Mapping[str, Any] | None = None,
        think: bool | None = None,
        tools: Sequence[Callable[..., object]] = (),
        format: Format | None = None,
        documents: Sequence[str | PathLike[str]] = (),
        cancel: Event | None = None,
    ) -> Reply:
        """Answers a question, or a whole chat in OpenAI's style. Tools are run without asking."""
        request = self._request(messages, sampling, think, tools, format)
        cancel = cancel or Event()
        request = self._session.files.add(request, documents, cancel)
        *_, reply = self._events(request, cancel, whole=True)
        assert isinstance(reply, Reply)
        return reply

    def stream(
        self,
        messages: str | Sequence[Mapping[str, Any]],
        *,
        sampling: Mapping[str, Any] | None = None,
        think: bool | None = None,
        tools: Sequence[Callable[..., object]] = (),
        format: Format | None = None,
        documents: Sequence[str | PathLike[str]] = (),
        cancel: Event | None = None,
    ) -> Iterator[Delta | Reply]:
        """As `chat`, but yields the text as it is written, and last the Reply."""
        request = self._request(messages, sampling, think, tools, format)
        cancel = cancel or Event()
        request = self._session.files.add(request, documents, cancel)
        return self._events(request, cancel, whole=False)

    def close(self) -> None:
        """Frees the model's memory. Any later use raises."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _request(
        self,
        messages: str | Sequence[Mapping[str, Any]],
        sampling: Mapping[str, Any] | None,
        think: bool | None,
        tools: Sequence[Callable[..., object]],
        format: Format | None,
    ) -> inner.TurnRequest:
        offered = tuple(replace(tool_from_function(tool), asks=False) for tool in tools)
        return inner.TurnRequest(
            _read(messages),
            self._session.sampling(sampling),
            think,
            tools=inner.ToolOffer(offered),
            output_format=format._inner if format else None,
        )

    def _events(
        self, request: inner.TurnRequest, cancel: Event, *, whole: bool
    ) -> Iterator[Delta | Reply]:
        for event in self._session.respond(request, cancel, whole=whole):
            if isinstance(event, inner.TextDelta):
                yield Delta(part=event.part, text=event.text)
        # After the loop, so that the cache is free by the time the caller has the reply.
        assert isinstance(event, inner.TurnReply)
        yield public_reply(event)


def load(
    name: str,
    *,
    draft: str | None = None,
    speculate: bool = True,
    device: Literal["auto", "cpu", "gpu"] | None = None,
) -> Model:
    """An installed model, named as on the command line. Nothing is downloaded.

    `draft` names a small installed model with the same vocabulary, whose guesses make replies
    faster. Without `speculate` there are no drafts of any kind. Neither changes a reply.
    `device` is as the flag `--device`. Unset, it is `RUSHLIGHT_DEVICE`, or else `auto`.
    """
    chosen = None if device is None else checked_device(device, "device")
    if draft is not None and not speculate:
        raise RushlightError("A draft model is of no use with speculate=False.")
    library = ModelLibrary(data_folder())
    model = library.require_installed(name, "chat")
    guesser = None if draft is None else library.require_installed(draft, "chat")
    drafting = Drafting.checked(model, guesser, enabled=speculate)
    return Model(model.name, Session(model, drafting, chosen))


def _read(messages: str | Sequence[Mapping[str, Any]]) -> tuple[inner.Message, ...]:
    listed = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    try:
        read = read_messages(listed)
    except RushlightError as error:
        raise RushlightError(f"The messages cannot be used: {str(error).rstrip('.')}.") from error
    check_messages(read)
    return tuple(read)
