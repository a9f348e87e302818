"""A loaded speech model: a window of sound and tokens in, logits out."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rushlight.engine.files import ModelFiles
from rushlight.engine.method import LoadedMethod, MethodLoader
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.pte.speech_contract import DECODER, ENCODER, read_speech_contract
from rushlight.engine.speech.features import Floats, log_mel
from rushlight.engine.speech.vocabulary import SpeechVocabulary
from rushlight.engine.tokenizer import Tokenizer
from rushlight.errors import RushlightError


class SpeechModel:
    """It holds one window at a time."""

    def __init__(
        self, file: ProgramFile, tokenizer: Tokenizer, load: MethodLoader = LoadedMethod
    ) -> None:
        self.contract = read_speech_contract(file)
        self.vocabulary = SpeechVocabulary(tokenizer, self.contract)
        self._encoder, self._decoder = load(file, ENCODER), load(file, DECODER)
        self.weights_memory = file.total_size
        """In bytes, with the caches."""
        for method in (self._encoder, self._decoder):
            if not isinstance(method, LoadedMethod):
                continue
            # As in a chat model, int16 is far finer than what the linear layers round to.
            method.caches.clear(method.is_quantized)
            self.weights_memory += method.caches.bytes(2**31 - 1)
        self._heard: list[NDArray[Any]] = []

    @classmethod
    def load(cls, files: ModelFiles, load: MethodLoader = LoadedMethod) -> Self:
        return cls(ProgramFile(files.program), Tokenizer(files.tokenizer_folder), load)

    def listen(self, samples: Floats) -> None:
        """At most a window's."""
        self._heard = self._encoder.run([log_mel(samples, self.contract.mel_bins)[None]])

    def forward(self, tokens: Sequence[int], position: int) -> Floats:
        """The logits after the last token. The caller may overwrite them; the next call does."""
        # ExecuTorch aborts the whole process on some bad input, so none may reach it.
        if not (tokens and 0 <= position < self.contract.context - len(tokens)):
            raise RushlightError(f"{len(tokens)} tokens at position {position} do not fit.")
        if not 0 <= min(tokens) <= max(tokens) < self.contract.vocabulary:
            raise RushlightError("The model lacks a token that its tokenizer has.")
        inputs = [np.array([tokens], np.int64), np.array([position], np.int64), *self._heard]
        logits: Floats = self._decoder.run(inputs)[0][0]
        self._heard = [rows[:, :1] for rows in self._heard]
        return logits
