"""A loaded embedding model."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from rushlight.engine.embedding.tokenizer import EmbeddingTokenizer
from rushlight.engine.files import ModelFiles
from rushlight.engine.method import LoadedMethod, MethodLoader
from rushlight.engine.pte.embedder_form import EMBED_TEXT, read_embedder_form
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.errors import RushlightError


class UnusableVector(RushlightError):
    """The model ran, and its result means nothing."""


class TextEncoder:
    """Not thread-safe, but it remembers nothing from one text to the next.

    Each text has a call of its own. So none is padded, and none depends on those beside it.
    """

    def __init__(self, files: ModelFiles, load: MethodLoader = LoadedMethod) -> None:
        file = ProgramFile(files.program)
        self.form, self._file_name = read_embedder_form(file), file.path.name
        self.tokenizer = EmbeddingTokenizer(files.tokenizer_folder, self.form)
        self._method = load(file, EMBED_TEXT)
        self.weights_memory = file.total_size

    def embed(
        self, texts: Sequence[str], *, truncate: bool = True
    ) -> Iterator[NDArray[np.float32]]:
        """A unit vector for each text, computed as it is asked for."""
        return map(self.vector_of, self.tokenizer.encode(texts, truncate=truncate))

    def vector_of(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        # ExecuTorch would abort the whole process.
        if (highest := max(tokens)) >= self.form.vocabulary:
            raise RushlightError(
                f"The model has no token {highest}: it has {self.form.vocabulary}."
            )
        (output,) = self._method.run([np.array([tokens], np.int64)])
        if not 0 < (length := float(np.linalg.norm(output))) < np.inf:
            raise UnusableVector(f"{self._file_name} gave a vector that is zero, or NaN.")
        vector: NDArray[np.float32] = output[0] / length
        return vector
