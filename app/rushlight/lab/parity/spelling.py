"""Finds the tokens behind a reply of which only the text is known.

They are mostly the tokenizer's own. But a model may spell a word otherwise, and an app may strip
whitespace or hide control tokens.
"""

from collections.abc import Sequence

from rushlight.engine.tokenizer import Tokenizer
from rushlight.lab.replay import Replay, best_tokens, log_probabilities

_RIVALS = 3
_MOST_HIDDEN = 16


class Speller:
    def __init__(self, replay: Replay, text: str) -> None:
        self._replay, self._text = replay, text.lstrip()
        self._tokenizer: Tokenizer = replay.model.tokenizer
        self.expected = self._tokenizer.encode(text)
        """All the tokens, as far as they are known. `settle` may change those still to come."""
        self._hidden: set[int] = set()

    def settle(self, step: int) -> None:
        """Takes another token at `step` if that, with the next, is likelier than the usual one."""
        before = self.expected[:step]
        logits = self._replay.logits_after(before)
        odds, usual = log_probabilities(logits), self.expected[step]
        for rival in best_tokens(logits, _RIVALS):
            if odds[rival] <= odds[usual]:
                return
            hides = rival in self._tokenizer.control_ids and len(self._hidden) < _MOST_HIDDEN
            rest = self.expected[step:] if hides else self._rest_after([*before, rival])
            if rest is None or not self._fits([*before, rival, *rest]):
                continue
            after = self._replay.logits_after([*before, rival]) if rest else None
            following = 0 if after is None else log_probabilities(after)[rest[0]]
            if odds[rival] + following > odds[usual]:
                self.expected[step:] = [rival, *rest]
                self._hidden |= {step} if hides else set()
                return

    def _fits(self, tokens: Sequence[int]) -> bool:
        return len(self._replay.prompt.tokens) + len(tokens) <= self._replay.model.contract.context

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
