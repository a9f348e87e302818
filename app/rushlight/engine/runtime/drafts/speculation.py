"""Decides, before each call of a reply, which guesses are worth checking in it."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from time import perf_counter

from rushlight.engine.runtime.drafts.call_costs import CallCosts
from rushlight.engine.runtime.drafts.draft_model import DraftModel
from rushlight.engine.runtime.drafts.lookup import Lookup
from rushlight.engine.runtime.drafts.odds import Odds
from rushlight.errors import Cancelled, RushlightError

Guess = tuple[int, float]
"""A token, and its chance if the guesses before it are right."""

# A draft may risk only the credit that the reply has, in calls of one token. It starts with a
# little, and gains what drafts save, a share of each token, and some for a right guess that was not
# checked. So drafts that are always wrong cost no more than the first two.
_FIRST_CREDIT, _CREDIT_PER_TOKEN, _CREDIT_PER_MISSED_GUESS, _MOST_CREDIT = 0.75, 0.005, 0.25, 12.0
# A call may have been slow only because the machine was busy.
_MOST_DEBT = 2.0
# A draft model that does not pay is asked again after a rest, which doubles up to this many calls.
_LONGEST_REST = 64
# How much of the reply's recent pace each call leaves.
_KEPT = 0.9
_FORCED_BELIEF = 0.95
# Guesses end where the chance that all are right falls below this.
_HOPELESS = 0.05


@dataclass
class DraftCounts:
    """`chat.messages.Timings` has the same fields, and says what they mean."""

    drafted_tokens: int = 0
    accepted_tokens: int = 0
    draft_calls: int = 0
    draft_call_s: float = 0.0
    plain_call_s: float = 0.0
    drafting_s: float = 0.0


class Speculation:
    """A `Drafter` for one run of the decode loop, which starts after `tokens`.

    `forced` gives the tokens that a grammar leaves no choice about.
    """

    def __init__(
        self,
        tokens: Sequence[int],
        costs: CallCosts,
        counts: DraftCounts,
        forced: Callable[[], Sequence[int]] = tuple,
        model: DraftModel | None = None,
    ) -> None:
        self._costs, self._counts, self._forced, self._model = costs, counts, forced, model
        self._lookup, self._forced_odds = Lookup(tokens), Odds([_FORCED_BELIEF])
        self._open, self._open_forced = deque[int](), deque[int]()
        """The guesses that the reply has not reached: those in the call, and the forced ones."""
        self._credit = _FIRST_CREDIT
        self._recent_tokens = self._recent_cost = 1.0
        self._rest, self._rested = 1, 0

    def sampled(self, token: int) -> None:
        guessed = self._lookup.append(token)
        if self._model and self._model.append(token):
            guessed, self._rest = True, 1
        if self._open_forced:
            self._forced_odds.record(0, right := _take(self._open_forced, token))
            guessed |= right
        if self._open and _take(self._open, token):
            self._counts.accepted_tokens += 1
            self._recent_tokens += 1
            self._credit += 1
        elif guessed:
            self._credit += _CREDIT_PER_MISSED_GUESS
        self._credit = min(self._credit + _CREDIT_PER_TOKEN, _MOST_CREDIT)

    def propose(self, most: int, replayed: int | None) -> Sequence[int]:
        began = perf_counter()
        self._recent_tokens = self._recent_tokens * _KEPT + 1
        self._recent_cost *= _KEPT
        self._open.clear()
        # Costs are known only beside that of a call of one token.
        if not self._costs.plain_s:
            return ()
        costs = self._costs.by_rows[1 + (replayed or 0) :]
        guesses = list(islice(self._free_guesses(), most))
        if self._model:
            guesses = self._with_model(self._model, guesses, costs[: most + 1])
        length = self._best_length(guesses, costs, replayed is not None) if guesses else 0
        if length:
            self._open += (token for token, _ in guesses[:length])
        self._counts.drafting_s += perf_counter() - began
        return tuple(self._open)

    def called(self, rows: int, drafted: int, seconds: float) -> None:
        self._costs.record(rows, seconds)
        self._spend(self._costs.by_rows[rows] - 1)
        self._recent_cost += 1
        counts = self._counts
        if drafted:
            counts.drafted_tokens += drafted
            counts.draft_calls += 1
            counts.draft_call_s += seconds
            counts.plain_call_s += self._costs.plain_s

    @property
    def _pace(self) -> float:
        """The tokens that the time of one plain call has lately given: what time is worth."""
        return max(self._recent_tokens / (self._recent_cost + 1), 1.0)

    def _spend(self, cost: float) -> None:
        self._credit = max(self._credit - cost, -_MOST_DEBT)
        self._recent_cost += cost

    def _free_guesses(self) -> Iterator[Guess]:
        """The forced tokens, and then the lookup's if it agrees with them."""
        self._open_forced.clear()
        self._open_forced += self._forced()
        looked_up, agrees, all_right = self._lookup.guesses(), True, 1.0
        for token in self._open_forced:
            yield token, self._forced_odds.chance(0)
            agrees = agrees and next(looked_up, (None, 0))[0] == token
        for token, chance in looked_up if agrees else ():
            if (all_right := all_right * chance) < _HOPELESS:
                return
            yield token, chance

    def _with_model(self, model: DraftModel, free: list[Guess], costs: list[float]) -> list[Guess]:
        """Keeps the free guesses that beat the model's, and adds its own while they pay."""
        guesses: list[Guess] = []
        all_right = 1.0
        for guess in free:
            if guess[1] < model.usual_chance:
                break
            guesses.append(guess)
            all_right *= guess[1]
        kept = len(guesses)
        self._rested += 1
        while (held := len(guesses)) < len(costs) - 1:
            price = model.guess_s / self._costs.plain_s
            # The first further token may cost more than each of several.
            row = min((cost - costs[held]) / n for n, cost in enumerate(costs[held + 1 :], 1))
            pays = all_right * model.usual_chance > self._pace * (price + row)
            affordable = price + costs[held + 1] - costs[0] <= self._credit
            if not (pays and affordable):
                if held or self._rested < self._rest or price > self._credit:
                    break
                self._rest = min(2 * self._rest, _LONGEST_REST)
            if not (made := self._ask(model, guesses)):
                break
            self._rested = 0
            self._spend(price)
            guesses.append(made)
            all_right *= made[1]
        return guesses if len(guesses) > kept else free

    def _ask(self, model: DraftModel, guesses: Sequence[Guess]) -> Guess | None:
        try:
            return model.guess([token for token, _ in guesses])
        except Cancelled:
            raise
        except RushlightError as error:
            logging.getLogger(__name__).warning("The draft model has failed: %s", error)
            self._model = None
            return None

    def _best_length(self, guesses: Sequence[Guess], costs: list[float], replays: bool) -> int:
        """That which gives the most tokens beyond what its time would give otherwise."""
        pace, all_right, tokens = self._pace, 1.0, 0.0
        best, best_gain = 0, 0.0
        for length, (_, chance) in enumerate(guesses, 1):
            if (extra := costs[length] - costs[0]) > self._credit:
                break
            all_right *= chance
            tokens += all_right
            if replays:  # After a wrong guess, the next call reads the right tokens again.
                extra += (1 - all_right) * (costs[min(1 + round(tokens), length)] - 1)
            if (gain := tokens - pace * extra) > best_gain:
                best, best_gain = length, gain
        return best


def _take(guesses: deque[int], token: int) -> bool:
    """Whether `token` is the first guess. If not, none of them can come true any more."""
    right = guesses.popleft() == token
    if not right:
        guesses.clear()
    return right
