"""Speed and memory of one model on this machine."""

import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from time import perf_counter

import numpy as np
import psutil

from rushlight.chat.session import Chat
from rushlight.engine.sampling import SamplingOptions
from rushlight.lab.draft_bench import measure_call_cost, race_rewriting
from rushlight.models.library import InstalledModel
from rushlight.service.drafting import Drafting
from rushlight.service.service import Service

DECODE_STEPS = 64
DEPTH = 2048


@dataclass(frozen=True)
class Figures:
    """Speeds are tokens a second, and None where the model does not allow one to be measured."""

    device: str
    load_s: float
    prefill_512: float | None
    prefill_2048: float | None
    decode_0: float | None
    decode_2048: float | None
    peak_rss_mb: float
    rewrite_without_drafts: float | None
    rewrite_with_drafts: float | None
    draft_acceptance: float | None
    call_cost_6: float | None
    """A call that checks five guesses, as a multiple of a call of one token."""
    call_cost_16: float | None


def benchmark(
    model: InstalledModel, drafting: Drafting, rounds: int, on_round: Callable[[int], None]
) -> Figures:
    """Only the figures that name drafts use any, and those come after all the others."""
    service, began = Service(), perf_counter()
    with service.use(model, Event()) as chat:
        load_s = perf_counter() - began
        measure_decode(chat, 0)  # The first calls also page in code and weights.
        results = []
        for number in range(rounds):
            on_round(number + 1)
            results.append(measure_round(chat))
        device = chat.runner.device
    medians = {
        name: None if first is None else statistics.median(r[name] or 0 for r in results)
        for name, first in results[0].items()
    }
    peak_rss_mb, service.drafting = peak_memory() / 1e6, drafting
    with service.use(model, Event()) as chat:
        raced = race_rewriting(chat)
        return Figures(
            device=device,
            load_s=load_s,
            peak_rss_mb=peak_rss_mb,
            **medians,
            rewrite_without_drafts=raced.without_drafts if raced else None,
            rewrite_with_drafts=raced.with_drafts if raced else None,
            draft_acceptance=raced.reply.timings.draft_acceptance if raced else None,
            call_cost_6=measure_call_cost(chat, 6),
            call_cost_16=measure_call_cost(chat, 16),
        )


def measure_round(chat: Chat) -> dict[str, float | None]:
    """In this order, so that the long prefill leaves the cache at the depth of the last decode."""
    return {
        "prefill_512": measure_prefill(chat, 512),
        "decode_0": measure_decode(chat, 0),
        "prefill_2048": measure_prefill(chat, DEPTH),
        "decode_2048": measure_decode(chat, DEPTH),
    }


def random_prompt(length: int, vocabulary: int) -> list[int]:
    tokens: list[int] = np.random.default_rng(0).integers(vocabulary, size=length).tolist()
    return tokens


def measure_prefill(chat: Chat, length: int) -> float | None:
    if length > chat.context_length:
        return None
    prompt = random_prompt(length, chat.model.tokenizer.size)
    chat.runner.reset()
    began = perf_counter()
    _prefill(chat, prompt)
    return length / (perf_counter() - began)


def measure_decode(chat: Chat, depth: int) -> float | None:
    """Whole steps of the real loop, with sampling at the default settings."""
    steps = min(DECODE_STEPS, chat.context_length - depth - 2)
    if steps < 1:
        return None
    prompt = random_prompt(depth + 1, chat.model.tokenizer.size)
    _prefill(chat, prompt[chat.runner.reuse(prompt) :])
    sampler = chat.model.make_sampler(SamplingOptions(), 0, prompt)
    tokens = chat.runner.generate(sampler, (), Event(), steps + 1)
    next(tokens)  # The prefill gave this one.
    began = perf_counter()
    list(tokens)
    return steps / (perf_counter() - began)


def peak_memory() -> int:
    """This process's highest resident size so far, in bytes."""
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Linux's `ru_maxrss` starts from the parent's peak.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def _prefill(chat: Chat, tokens: Sequence[int]) -> None:
    list(chat.runner.prefill(tokens, Event()))
