"""Runs a model's encoders, and keeps their rows by the hash of what was encoded.

Each row has a negative id, which stands for it among the tokens. So reuse of the cache, chunks,
stopping and rewinding treat media just as they treat text.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from rushlight.engine.method import LoadedMethod, MethodLoader
from rushlight.engine.pte.contract import Contract
from rushlight.engine.pte.encoder_forms import ENCODERS
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.errors import RushlightError
from rushlight.media.attachment import Attachment
from rushlight.media.forms import AudioForm

# More than one, so that nothing in the current prompt is evicted before it has been prefilled.
_CONTEXTS_KEPT = 2


@dataclass(frozen=True)
class EncodedMedia:
    ids: range
    rows: NDArray[Any]


class RecentMedia:
    """Keeps the items used last, up to a number of rows that follows from the context."""

    def __init__(self, context: int) -> None:
        self._most_rows = _CONTEXTS_KEPT * context
        self.items: list[EncodedMedia] = []
        """Newest first. Replaced and never changed, so that any thread may read it."""

    def add(self, item: EncodedMedia) -> None:
        items = [item, *(kept for kept in self.items if kept is not item)]
        while len(items) > 1 and sum(len(kept.ids) for kept in items) > self._most_rows:
            items.pop()
        self.items = items


class Encoders:
    """Shared by a model's sequences, so that an item has the same ids in all of them."""

    def __init__(
        self, file: ProgramFile, contract: Contract, load: MethodLoader = LoadedMethod
    ) -> None:
        self._contract = contract
        kinds = ENCODERS.keys() & contract.modalities
        self._methods = {kind: load(file, ENCODERS[kind]) for kind in kinds}
        self.recent = RecentMedia(contract.context)
        self._alive = WeakValueDictionary[str, EncodedMedia]()
        """Also the items that only some sequence still holds."""
        self._next_id = -1
        self._lock = Lock()

    def find(self, item: Attachment) -> EncodedMedia | None:
        with self._lock:
            if found := self._alive.get(item.digest):
                self.recent.add(found)
            return found

    def encode(self, item: Attachment, before_call: Callable[[], None]) -> EncodedMedia:
        pieces = []
        for inputs in self._calls(item):
            before_call()
            rows, *masks = self._methods[item.kind].run(inputs)
            real = np.count_nonzero(masks[0] > 0) if masks else rows.shape[1]
            pieces.append(rows[0, :real].copy())
        rows = np.concatenate(pieces)
        with self._lock:
            ids = range(self._next_id, self._next_id - len(rows), -1)
            self._next_id -= len(rows)
            # Another sequence may have encoded the same item meanwhile.
            encoded = self._alive.setdefault(item.digest, EncodedMedia(ids, rows))
            self.recent.add(encoded)
        return encoded

    def try_each(self) -> list[NDArray[np.float32]]:
        """The rows that each gives for a black picture or for silence."""
        found = []
        if image := self._contract.image:
            black = np.zeros((1, 3, image.height, image.width), np.float32)
            found.append(self._methods["image"].run([black]))
        if audio := self._contract.audio:
            silence = np.zeros(audio.shortest, np.float32)
            found.append(self._methods["audio"].run(next(_audio_calls(silence, audio))))
        return [rows.astype(np.float32) for rows, *_ in found]

    def _calls(self, item: Attachment) -> Iterator[list[NDArray[Any]]]:
        if item.kind == "image" and self._contract.image:
            from rushlight.media.pictures import encoder_pixels

            yield [encoder_pixels(item, self._contract.image)]
        elif item.kind == "audio" and self._contract.audio:
            from rushlight.media.clips import load_clip

            yield from _audio_calls(load_clip(item), self._contract.audio)
        else:
            raise RushlightError(f"The model has no encoder for {item.name}.")


def _audio_calls(samples: NDArray[np.float32], form: AudioForm) -> Iterator[list[NDArray[Any]]]:
    for index, length in enumerate(form.pieces(len(samples))):
        padded = np.zeros((1, form.padded(length)), np.float32)
        padded[0, :length] = samples[index * form.longest :][:length]
        yield [padded, np.array([length], np.int64)] if form.masked else [padded]
