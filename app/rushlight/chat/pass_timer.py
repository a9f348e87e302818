"""Measures the stages of one pass."""

from dataclasses import asdict
from time import perf_counter

from rushlight.chat.messages import Timings
from rushlight.engine.runtime.drafts.speculation import DraftCounts


class PassTimer:
    """Each method but `start_stage` says how far the current stage has come."""

    def __init__(self) -> None:
        self._began = self._stage_began = perf_counter()
        self._encoded_items = self._cached_tokens = self._prefill_tokens = self._decode_tokens = 0
        self._encode_s = self._prefill_s = self._decode_s = 0.0
        self._first_token_s = self._reasoning_s = 0.0
        self.reasoning_tokens = 0
        self.drafts = DraftCounts()

    def start_stage(self) -> None:
        self._stage_began = perf_counter()

    def encoded(self, items: int) -> None:
        if items:
            self._encoded_items, self._encode_s = items, perf_counter() - self._stage_began

    def reused(self, tokens: int) -> None:
        self._cached_tokens = tokens

    def prefilled(self, tokens: int) -> None:
        self._prefill_tokens, self._prefill_s = tokens, perf_counter() - self._stage_began

    def decoded(self, tokens: int) -> None:
        self._decode_tokens, self._decode_s = tokens, perf_counter() - self._stage_began

    def wrote_token(self, in_reasoning: bool) -> None:
        """Follows `decoded`, and uses its time."""
        if not self._first_token_s:
            self._first_token_s = self._stage_began + self._decode_s - self._began
        if in_reasoning:
            self._reasoning_s = self._decode_s
            self.reasoning_tokens += 1

    def timings(self) -> Timings:
        return Timings(
            cached_tokens=self._cached_tokens,
            prefill_tokens=self._prefill_tokens,
            prefill_s=self._prefill_s,
            decode_tokens=self._decode_tokens,
            decode_s=self._decode_s,
            first_token_s=self._first_token_s,
            reasoning_s=self._reasoning_s,
            encoded_items=self._encoded_items,
            encode_s=self._encode_s,
            **asdict(self.drafts),
        )
