"""Two models on the same requests: their replies, how far they agree, their speed and memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from threading import Event
from time import perf_counter

import numpy as np
import psutil

from rushlight.chat.messages import PermissionRequest, TurnEvent, TurnReply, TurnRequest
from rushlight.chat.session import Chat
from rushlight.engine.devices.choice import exact_loads
from rushlight.engine.files import ModelFiles
from rushlight.engine.runtime.scoring import log_softmax
from rushlight.errors import Cancelled
from rushlight.lab.replay import Exchange, OnProgress, Replay, no_progress
from rushlight.lab.tokens import read_tokens, token_after
from rushlight.models.library import InstalledModel
from rushlight.service.pool import load_chat

OnEvent = Callable[[int, int, TurnEvent], None]
"""Takes the request's index, the side (0 or 1), and an event of that side's turn."""

# Stands for the log-probability of a token that a model rules out, so that the KL stays finite.
_RULED_OUT = -100.0
_STAGE = "Comparing the models"


@dataclass(frozen=True)
class Agreement:
    """Over the first model's replies, with both models given the same text so far."""

    positions: int = 0
    same_top: int = 0
    kl_sum: float | None = None
    """KL(first || second) in nats. None where the vocabularies differ."""

    @property
    def top_token(self) -> float | None:
        return self.same_top / self.positions if self.positions else None

    @property
    def mean_kl(self) -> float | None:
        return self.kl_sum / self.positions if self.kl_sum is not None and self.positions else None


@dataclass(frozen=True)
class Side:
    name: str
    replies: tuple[TurnReply, ...]
    load_s: float
    memory: int
    """How many bytes this process's resident memory grew by as the model loaded and replied."""

    @property
    def prefill_tokens_per_s(self) -> float:
        spent = sum(reply.timings.prefill_s for reply in self.replies)
        return sum(reply.timings.prefill_tokens for reply in self.replies) / (spent or 1)

    @property
    def decode_tokens_per_s(self) -> float:
        spent = sum(reply.timings.decode_s for reply in self.replies)
        return sum(reply.timings.decode_tokens for reply in self.replies) / (spent or 1)


@dataclass(frozen=True)
class Comparison:
    sides: tuple[Side, Side]
    agreements: tuple[Agreement, ...]
    """One for each request."""

    @property
    def overall(self) -> Agreement:
        kls = [each.kl_sum for each in self.agreements if each.kl_sum is not None]
        return Agreement(
            sum(each.positions for each in self.agreements),
            sum(each.same_top for each in self.agreements),
            sum(kls) if kls else None,
        )


def compare_models(
    models: tuple[InstalledModel, InstalledModel],
    requests: Sequence[TurnRequest],
    cancel: Event,
    on_progress: OnProgress = no_progress,
    on_event: OnEvent | None = None,
    load: Callable[[ModelFiles], Chat] = load_chat,
) -> Comparison:
    """Both models get the same settings and the same seed.

    Each is loaded afresh, outside the service's pool, and freed again: a model or a cache that was
    already there would falsify its load time, its memory and its prefill speed.
    """
    requests = [replace(request, sampling=request.sampling.seeded()) for request in requests]
    chats, sides, process = [], [], psutil.Process()
    with exact_loads(), ExitStack() as loaded:
        for number, model in enumerate(models):
            on_progress(f"Loading {model.name}", 0, 1)
            before, began = process.memory_info().rss, perf_counter()
            chats.append(loaded.enter_context(closing(load(model.files))))
            load_s, replies = perf_counter() - began, []
            for index, request in enumerate(requests):
                on_progress(f"Asking {model.name}", index, len(requests))
                for event in chats[-1].respond(request, cancel):
                    if isinstance(event, PermissionRequest):
                        event.answer.set_result(False)  # Denied, or it would run twice.
                    elif on_event:
                        on_event(index, number, event)
                if cancel.is_set():
                    raise Cancelled
                assert isinstance(event, TurnReply)
                replies.append(event)
            grown = max(0, process.memory_info().rss - before)
            sides.append(Side(model.name, tuple(replies), load_s, grown))
        shared = chats[0].model.tokenizer.shares_vocabulary(chats[1].model.tokenizer)
        measure = _by_token if shared else _by_text
        agreements = []
        for request, *pair in zip(requests, sides[0].replies, sides[1].replies, strict=True):
            if any(reply.finish_reason == "error" for reply in pair):
                agreements.append(Agreement())
                continue
            exchange = Exchange.of(request, pair[0])
            first, second = (Replay(chat, exchange, cancel, on_progress) for chat in chats)
            agreements.append(measure(first, second))
    return Comparison((sides[0], sides[1]), tuple(agreements))


def _fitting(replay: Replay, tokens: Sequence[int]) -> Sequence[int]:
    return tokens[: replay.model.contract.context - len(replay.prompt.tokens)]


def _by_token(first: Replay, second: Replay) -> Agreement:
    tokens = _fitting(second, first.written)
    same, kl = 0, 0.0
    for ours, theirs in zip(first.steps(tokens, _STAGE), second.steps(tokens, _STAGE), strict=True):
        same += int(ours.argmax() == theirs.argmax())
        reference, other = (
            np.nan_to_num(log_softmax(logits), neginf=_RULED_OUT) for logits in (ours, theirs)
        )
        kl += float(np.exp(reference) @ (reference - other))
    return Agreement(len(tokens), same, kl)


def _by_text(first: Replay, second: Replay) -> Agreement:
    """Compares the best tokens' texts, wherever both vocabularies start a token."""
    text = first.model.tokenizer.decode(first.written)
    ours = dict(_best_texts(first, first.written))
    theirs = dict(_best_texts(second, _fitting(second, second.model.tokenizer.encode(text))))
    both = ours.keys() & theirs.keys()
    return Agreement(len(both), sum(ours[offset] == theirs[offset] for offset in both))


def _best_texts(replay: Replay, tokens: Sequence[int]) -> Iterator[tuple[int, str]]:
    tokenizer, offset, whole = replay.model.tokenizer, 0, True
    steps = zip(read_tokens(tokenizer, tokens), replay.steps(tokens, _STAGE), strict=True)
    for index, (token, logits) in enumerate(steps):
        if whole:
            yield offset, token_after(tokenizer, tokens[:index], int(logits.argmax())).text
        offset, whole = offset + len(token.text), bool(token.text)
