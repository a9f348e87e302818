"""Finds the tokens behind a reply of which only the text is known.

They are mostly the tokenizer's own. But a model may spell a word otherwise, and an app may strip
whitespace or hide control tokens.
"""

from collections.abc import Sequence

from rushlight.chat.logprobs import best_tokens
from rushlight.engine.runtime.scoring import log_softmax
from rushlight.engine.tokenizer import Tokenizer
from rushlight.lab.parity.prompts import shared_length
from rushlight.lab.parity.trace import Trace
from rushlight.lab.replay import Replay

_RIVALS = 3
_MOST_HIDDEN = 16
# Two tokenizations are compared until they have agreed again for this many tokens.
_TOKENS_TOGETHER = 3
_LONGEST_LOOK = 8


class Speller:
    def __init__(self, tokenizer: Tokenizer, text: str) -> None:
        self._tokenizer, self._text = tokenizer, text.lstrip()
        self.tokens = tokenizer.encode(text)
        self._hidden: set[int] = set()
        self._settled = 0

    def respell(self, replay: Replay, trace: Trace) -> bool:
        """Whether `tokens` have changed. `trace` is of them, and shows the few steps in doubt."""
        count, changed = len(self.tokens), False
        for step in range(self._settled, count):
            # A change leaves the tokens after it as they were, so they are counted from the end.
            at = step + len(self.tokens) - count
            better = [rival for rival, _ in trace.tops[step][: min(trace.ranks[step] - 1, _RIVALS)]]
            if at >= self._settled and self._in_doubt(at, better) and self._settle(replay, at):
                changed, self._settled = True, at + 1
        return changed

    def _in_doubt(self, step: int, rivals: Sequence[int]) -> bool:
        return any(
            rival in self._tokenizer.control_ids
            or self._rest_after([*self.tokens[:step], rival]) is not None
            for rival in rivals
        )

    def _settle(self, replay: Replay, step: int) -> bool:
        """Takes another token at `step` if that makes the same text likelier."""
        before, usual = self.tokens[:step], self.tokens[step:]
        logits = replay.logits_after(before)
        room = replay.model.contract.context - len(replay.prompt.tokens) - step
        for rival in best_tokens(logits, _RIVALS):
            if logits[rival] <= logits[usual[0]]:
                break
            hides = rival in self._tokenizer.control_ids and len(self._hidden) < _MOST_HIDDEN
            rest = usual if hides else self._rest_after([*before, rival])
            if rest is None or len(other := [rival, *rest]) > room:
                continue
            unseen = max(0, shared_length(usual[::-1], other[::-1]) - _TOKENS_TOGETHER)
            if _likelihood(replay, before, other, unseen) > _likelihood(
                replay, before, usual, unseen
            ):
                self.tokens[step:] = other
                self._hidden |= {step} if hides else set()
                return True
        return False

    def _rest_after(self, tokens: Sequence[int]) -> list[int] | None:
        shown = [token for step, token in enumerate(tokens) if step not in self._hidden]
        written = self._tokenizer.decode(shown).lstrip()
        if not written and len(tokens) > _MOST_HIDDEN:
            return None
        if written.startswith(self._text):
            return []  # The text was cut inside this token.
        if not self._text.startswith(written):
            return None
        rest = self._tokenizer.encode(self._text[len(written) :])
        return rest if self._tokenizer.decode([*shown, *rest]).lstrip() == self._text else None


def _likelihood(replay: Replay, before: list[int], tokens: list[int], unseen: int) -> float:
    return sum(
        float(log_softmax(replay.logits_after(before + tokens[:index]))[token])
        for index, token in enumerate(tokens[: min(len(tokens) - unseen, _LONGEST_LOOK)])
    )
