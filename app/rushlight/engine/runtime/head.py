"""The logits after any token of a call, from the hidden rows that the decoder has left."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.engine import _native
from rushlight.engine.method import LoadedMethod
from rushlight.engine.pte.contract import HEAD, Contract
from rushlight.engine.pte.head_split import split_head
from rushlight.engine.pte.open_file import FileChanged
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.pte.records import TensorSpec
from rushlight.errors import RushlightError


class Head:
    """The final norm and the head, as a method of their own."""

    def __init__(
        self, method: LoadedMethod, taken: TensorSpec, decoder: LoadedMethod, hidden: TensorSpec
    ) -> None:
        assert hidden.placement
        *self._batch, self._most_rows, _ = taken.shape
        self.method, width = method, hidden.shape[2]
        self._hidden = decoder.memory(hidden.placement).view(hidden.dtype).reshape(-1, width)

    def run(self, hidden: NDArray[Any]) -> NDArray[Any]:
        """For a few rows, in the file's own type. The next call overwrites the result."""
        logits = self.method.run([hidden.reshape(*self._batch, *hidden.shape[-2:])])[0]
        return logits.reshape(logits.shape[-2:])

    def logits(self, rows: Sequence[int]) -> Iterator[NDArray[np.float32]]:
        """`rows` count the last call's tokens. Each block of results overwrites the last."""
        for first in range(0, len(rows), self._most_rows):
            chosen = self._hidden.take(rows[first : first + self._most_rows], axis=0)
            yield self.run(chosen).astype(np.float32, copy=False)


def load_decoder(
    file: ProgramFile, contract: Contract, progress: _native.Progress | None
) -> tuple[LoadedMethod, Head | None]:
    """With a head, the decoder returns hidden rows in place of logits."""
    if split := split_head(file, contract):
        decoder = LoadedMethod(split.decoder, contract.decoder, progress=progress)
        taken = split.head.methods[HEAD].inputs[0]
        assert isinstance(taken, TensorSpec)
        try:
            head = Head(LoadedMethod(split.head, HEAD, decoder), taken, decoder, split.hidden)
            if split.head is not file:
                list(head.logits([0, 0]))  # No exporter has promised that it takes several rows.
        except FileChanged:
            raise
        except RushlightError as error:
            logging.getLogger(__name__).warning("The head stays in the decoder: %s", error)
        else:
            return decoder, head
        del decoder
    return LoadedMethod(file, contract.decoder, progress=progress), None
