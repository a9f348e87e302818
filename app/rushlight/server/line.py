"""Requests wait here for the model, which takes them one at a time in the order they came."""

import asyncio
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event

from rushlight.chat.session import Chat
from rushlight.errors import RushlightError
from rushlight.server.completion import Completion, Step
from rushlight.server.lending import Lender
from rushlight.server.order import Order
from rushlight.server.refusal import Refusal, refusal_of

PLACES = 32


class Place:
    """One request's link between the event loop and the model's thread."""

    def __init__(self) -> None:
        self.cancel = Event()
        self.waiting: asyncio.Task[None] | None = None
        self._loop = asyncio.get_running_loop()
        self._steps: asyncio.Queue[Step | Refusal] = asyncio.Queue()

    def report(self, step: Step | Refusal) -> None:
        """From any thread."""
        with suppress(RuntimeError):  # The server has closed, and its loop with it.
            self._loop.call_soon_threadsafe(self._steps.put_nowait, step)

    async def next_step(self) -> Step:
        await asyncio.sleep(0)  # Even with steps piled up, the loop must get to see a client leave.
        if isinstance(step := await self._steps.get(), Refusal):
            raise step
        return step

    def give_up(self) -> None:
        self.cancel.set()
        if self.waiting:
            self.waiting.cancel()
        self._steps.put_nowait(Refusal(503, "cancelled", "The reply was stopped."))


class Line:
    def __init__(self, lend: Lender) -> None:
        self._lend = lend
        self._places: set[Place] = set()
        # The executor has a queue too, but a request that has left could not be taken out of it.
        self._turn = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1, "served model")
        self._closed = False

    def __len__(self) -> int:
        return len(self._places)

    @contextmanager
    def place(self) -> Iterator[Place]:
        if self._closed:
            raise Refusal(503, "cancelled", "The server is stopping.")
        if len(self._places) >= PLACES:
            raise Refusal(429, "queue_full", f"{PLACES} requests are under way. Try again later.")
        self._places.add(place := Place())
        try:
            yield place
        finally:
            place.give_up()
            self._places.remove(place)

    def join(self, place: Place, order: Order) -> None:
        async def wait_and_run() -> None:
            async with self._turn:
                await asyncio.wrap_future(self._thread.submit(self._run, place, order))

        if not place.cancel.is_set():
            place.waiting = asyncio.create_task(wait_and_run())

    def close(self) -> None:
        self._closed = True
        for place in self._places:
            place.give_up()
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _run(self, place: Place, order: Order) -> None:
        def work(chat: Chat, cancel: Event) -> None:
            try:
                for step in Completion(chat, order, cancel).run():
                    place.report(step)
            except RushlightError as error:
                place.report(refusal_of(error))

        try:
            self._lend(order.model, work, place.cancel)
        except RushlightError as error:
            place.report(Refusal(500, "model_error", str(error)))
        except Exception as error:  # Even after a bug, the client must hear that it is over.
            logging.getLogger(__name__).exception("The served model's thread failed")
            place.report(refusal_of(error))
