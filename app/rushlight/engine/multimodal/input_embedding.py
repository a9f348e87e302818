"""Ids to the inputs of a decoder that takes embeddings: the multimodal and the Gemma kind."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.engine.method import LoadedMethod, MethodLoader
from rushlight.engine.multimodal.media_rows import MediaRows
from rushlight.engine.pte.contract import EMBEDDING
from rushlight.engine.pte.program_file import ProgramFile

_PAD_ID = 0


class InputEmbedding:
    def __init__(self, file: ProgramFile, load: MethodLoader = LoadedMethod) -> None:
        self._method = load(file, EMBEDDING)

    def embed(self, ids: NDArray[np.int64], media: MediaRows) -> list[NDArray[Any]]:
        """The rows, and for Gemma the per-layer embeddings. The next call overwrites them."""
        # Media go in as padding, whose per-layer embedding is the one that Gemma expects there.
        rows, *per_layer = self._method.run([np.where(ids < 0, _PAD_ID, ids)])
        for place in np.flatnonzero(ids < 0):
            rows[0, place] = media.row(int(ids[0, place]))
        return [rows, *per_layer]
