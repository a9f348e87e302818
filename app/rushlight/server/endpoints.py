"""A POST from its first byte to its last: the upload, the wait for the model, and the reply."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from typing import TypeVar

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from rushlight.errors import RushlightError
from rushlight.server.body import decode_body
from rushlight.server.codecs.anthropic_input import as_chat
from rushlight.server.codecs.codec import Codec
from rushlight.server.completion import Ending, Opening, Step
from rushlight.server.counting import COUNTED_CONTEXTS, TokenCounter
from rushlight.server.embeddings import EmbeddingsReader
from rushlight.server.errors import ApiError, as_api_error
from rushlight.server.form import decode_form
from rushlight.server.in_flight import Channel, InFlight
from rushlight.server.recent import RequestRecord, record_of
from rushlight.server.request import ApiRequest, Json, blaming_the_request, read_request
from rushlight.server.served_models import ServedModels
from rushlight.server.transcriptions import TranscriptionRequest
from rushlight.server.uploads import Uploads

_Read = TypeVar("_Read")
_log = logging.getLogger(__name__)


class Endpoints:
    """They are plain ASGI, so that a request counts as under way until its last byte is sent."""

    def __init__(self, models: ServedModels, in_flight: InFlight) -> None:
        self._models, self._in_flight = models, in_flight
        self._uploads, self._counter = Uploads(), TokenCounter()
        self._embeddings = EmbeddingsReader()

    def replying(self, make_codec: Callable[[Json, ServedModels], Codec]) -> ASGIApp:
        async def reply(scope: Scope, receive: Receive, send: Send) -> None:
            record = record_of(scope)
            async with self._admitted(scope, receive, make_codec) as (codec, channel):
                record.model = codec.asked.model.name
                self._in_flight.start(channel, codec.asked)
                steps = _steps(channel, record)
                # Until the first step, a fault can still have a status of its own.
                opening = await anext(steps)
                if codec.asked.stream:
                    events = _events(codec, opening, steps, record)
                    headers = {"Cache-Control": "no-cache"}
                    response = StreamingResponse(events, 200, headers, "text/event-stream")
                    await response.stream_response(send)
                else:
                    whole = codec.whole([opening, *[step async for step in steps]])
                    await JSONResponse(whole)(scope, receive, send)

        return reply

    async def count_tokens(self, scope: Scope, receive: Receive, send: Send) -> None:
        def read(fields: Json, models: ServedModels) -> ApiRequest:
            return read_request(as_chat(fields), models, contexts=COUNTED_CONTEXTS)

        async with self._admitted(scope, receive, read) as (asked, _):
            record = record_of(scope)
            record.model = asked.model.name
            count = await asyncio.to_thread(self._counter.count, asked.model, asked.turn)
            record.prompt_tokens = count
            await JSONResponse({"input_tokens": count})(scope, receive, send)

    async def embeddings(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._admitted(scope, receive, self._embeddings.read) as (asked, channel):
            record = record_of(scope)
            record.model, record.prompt_tokens = asked.model.name, asked.tokens
            body = await self._in_flight.run(channel, asked.answer)
            await Response(body, media_type="application/json")(scope, receive, send)

    async def transcriptions(self, scope: Scope, receive: Receive, send: Send) -> None:
        decode = partial(decode_form, Headers(scope=scope).get("content-type", ""))
        async with self._admitted(scope, receive, TranscriptionRequest.read, decode) as admitted:
            asked, channel = admitted
            record_of(scope).model = asked.model.name
            body = await self._in_flight.run(channel, asked.answer)
            await Response(body, media_type=asked.media_type)(scope, receive, send)

    @asynccontextmanager
    async def _admitted(
        self,
        scope: Scope,
        receive: Receive,
        read: Callable[[Json, ServedModels], _Read],
        decode: Callable[[bytearray], Json] = decode_body,
    ) -> AsyncIterator[tuple[_Read, Channel]]:
        """A request takes its place in the queue only once all of it has arrived."""
        with ExitStack() as place:
            async with self._uploads.receive(Request(scope, receive)) as body:
                channel = place.enter_context(self._in_flight.admit())
                # After the body, all that can still arrive is word that the connection has ended.
                leaving = asyncio.ensure_future(receive())
                leaving.add_done_callback(lambda _: channel.give_up())
                result = await asyncio.to_thread(self._read, read, decode, body)
            if isinstance(result, ApiError):
                raise result
            yield result, channel

    def _read(
        self,
        read: Callable[[Json, ServedModels], _Read],
        decode: Callable[[bytearray], Json],
        body: bytearray,
    ) -> _Read | ApiError:
        """An error is returned without its traceback, which would keep the whole body in memory."""
        try:
            with blaming_the_request():
                return read(decode(body), self._models)
        except RushlightError as error:
            refused = as_api_error(error)
            return ApiError(refused.status, refused.code, str(refused))
        finally:
            body.clear()


async def _steps(channel: Channel, record: RequestRecord) -> AsyncIterator[Step]:
    while not isinstance(step := await channel.next_step(), Ending):
        if isinstance(step, Opening):
            record.prompt_tokens = step.prompt_tokens
        elif record.first_token_s is None:
            record.first_token_s = record.elapsed_s
        yield step
    record.prompt_tokens, record.cached_tokens = step.prompt_tokens, step.cached_tokens
    record.written_tokens = step.completion_tokens
    record.tokens_per_s = step.timings.decode_tokens_per_s or None
    record.about_drafts = step.timings.about_drafts
    if record.first_token_s is None and step.completion_tokens:  # Calls are not streamed.
        record.first_token_s = record.elapsed_s - step.timings.decode_s
    _log.info("Served %d tokens after a prompt of %d", step.completion_tokens, step.prompt_tokens)
    if record.about_drafts:
        _log.info("%s", record.about_drafts)
    yield step


async def _events(
    codec: Codec, opening: Step, steps: AsyncIterator[Step], record: RequestRecord
) -> AsyncIterator[bytes]:
    yield b"".join(codec.events(opening))
    try:
        async for step in steps:
            yield b"".join(codec.events(step))
    except ApiError as error:  # The status has gone, so the error is an event.
        _log.info("Ended a stream: %s", error.code)
        record.error = error.code
        yield b"".join(codec.failure(error))
