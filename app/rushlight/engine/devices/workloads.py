"""The same short piece of work on either device, with its results and its time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import cycle, islice
from threading import Event
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.engine.devices.auxiliary import load_speech_model, load_text_encoder
from rushlight.engine.devices.choice import Device
from rushlight.engine.devices.placement import load_weights
from rushlight.engine.files import ModelFiles, read_text, read_tokenizer_config
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.program import Logits
from rushlight.engine.runtime.runner import SequenceRunner
from rushlight.engine.task import task_of
from rushlight.engine.tokenizer import Tokenizer
from rushlight.media.attachment import SAMPLE_RATE
from rushlight.paths import bundled

_PROMPT, _STEPS = 64, 16
# The two speeds are weighed as in a turn that reads and writes this many tokens.
_USUAL_PROMPT, _USUAL_REPLY = 512, 256


@dataclass(frozen=True)
class Measurement:
    seconds: float
    logits: list[Logits] = field(default_factory=list)
    vectors: list[NDArray[Any]] = field(default_factory=list)
    """Embeddings, or what the encoders gave."""


def measure(files: ModelFiles, device: Device) -> Measurement:
    prepare = {"chat": _chat, "embedding": _embedding, "transcription": _transcription}
    work = prepare[task_of(ProgramFile(files.program).methods)](files, device)
    work()  # The first calls compile kernels and page in weights.
    return work()


def _text() -> str:
    return read_text(bundled("resources") / "texts" / "trial.txt")


def _chat(files: ModelFiles, device: Device) -> Callable[[], Measurement]:
    program = load_weights(files.program, device).program
    config = read_tokenizer_config(files.tokenizer_folder)
    text = Tokenizer(files.tokenizer_folder).encode((config.bos_token or "") + _text())
    tokens = list(islice(cycle(text), min(_PROMPT + _STEPS, program.contract.context)))
    steps = min(_STEPS, len(tokens) // 2)
    prompt, runner = tokens[:-steps], SequenceRunner(program, _PROMPT)
    vectors = program.media.encoders.try_each() if program.media else []

    def work() -> Measurement:
        runner.reset()
        began = perf_counter()
        list(runner.prefill(prompt, Event()))
        prefilled, rows = perf_counter(), [runner.logits.copy()]
        for token in tokens[-steps:]:
            runner.force(token)
            rows.append(runner.logits.copy())
        reading, writing = (prefilled - began) / len(prompt), (perf_counter() - prefilled) / steps
        seconds = _USUAL_PROMPT * reading + _USUAL_REPLY * writing
        return Measurement(seconds, [np.stack(rows)], vectors)

    return work


def _embedding(files: ModelFiles, device: Device) -> Callable[[], Measurement]:
    encoder, text = load_text_encoder(files, device), _text()

    def work() -> Measurement:
        began = perf_counter()
        vectors = list(encoder.embed([text, text[: len(text) // 2], text[: len(text) // 8]]))
        return Measurement(perf_counter() - began, vectors=list(vectors))

    return work


def _transcription(files: ModelFiles, device: Device) -> Callable[[], Measurement]:
    model = load_speech_model(files, device)
    hiss = np.random.default_rng(0).normal(0, 0.01, SAMPLE_RATE).astype(np.float32)
    tokens = model.vocabulary.prompt("en", _text())[:_STEPS]

    def work() -> Measurement:
        began = perf_counter()
        model.listen(hiss)
        rows = [model.forward([token], at).copy() for at, token in enumerate(tokens)]
        return Measurement(perf_counter() - began, [np.stack(rows)])

    return work
