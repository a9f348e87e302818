"""What one cache keeps for drafts from reply to reply."""

from collections.abc import Callable, Sequence
from threading import Event
from typing import Protocol

from rushlight.engine.runtime.drafts.call_costs import CallCosts
from rushlight.engine.runtime.drafts.draft_model import DraftModel
from rushlight.engine.runtime.drafts.speculation import DraftCounts, Speculation
from rushlight.engine.runtime.runner import Drafter, SequenceRunner
from rushlight.engine.tokenizer import Tokenizer


class SmallModel(Protocol):
    """What drafting needs of a `LanguageModel`."""

    tokenizer: Tokenizer

    def new_runner(self) -> SequenceRunner: ...


class Speculator:
    """The draft model has a cache here, so that it reads only what is new in each prompt."""

    def __init__(self, costs: CallCosts) -> None:
        self.enabled = True
        self._costs = costs
        self._draft: tuple[SmallModel, SequenceRunner] | None = None

    @property
    def memory(self) -> int:
        return draft[1].memory if (draft := self._draft) else 0

    def draft_with(self, model: SmallModel | None) -> None:
        """It must have the vocabulary of the model that it helps."""
        if model is None:
            self._draft = None
        elif not self._draft or self._draft[0] is not model:
            self._draft = model, model.new_runner()
            self._draft[1].saved = None

    def stop_drafting_with(self, model: SmallModel) -> None:
        if self._draft and self._draft[0] is model:
            self._draft = None

    def start(
        self,
        runner: SequenceRunner,
        forced: Callable[[], Sequence[int]],
        counts: DraftCounts,
        cancel: Event,
    ) -> Drafter:
        """For what `runner` is about to generate."""
        guesser = None
        if self._draft:
            model, own = self._draft
            own.owner, own.before_call = runner.owner, runner.wait_for_model
            guesser = DraftModel(own, model.tokenizer.size, runner.tokens, cancel)
        return Speculation(runner.tokens, self._costs, counts, forced, guesser)
