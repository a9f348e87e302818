"""A loaded model with one cache, which answers one turn at a time."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event

from rushlight.chat.messages import Message, TurnEvent, TurnRequest
from rushlight.chat.model_pass import ModelPass
from rushlight.chat.pass_prompt import PassRequest, build_prompt
from rushlight.chat.phone.runner import PhoneRunner
from rushlight.chat.prompt import Prompt
from rushlight.chat.template import ChatTemplate
from rushlight.chat.turn import run_turn
from rushlight.chat.wire import Dialect
from rushlight.engine.devices.choice import DeviceChoice
from rushlight.engine.devices.movable_runner import MovableRunner
from rushlight.engine.files import ModelFiles
from rushlight.engine.model import LanguageModel
from rushlight.engine.runtime.drafts.speculator import Speculator
from rushlight.errors import RushlightError


@dataclass
class _OpenChat:
    model: LanguageModel
    dialect: Dialect
    runner: MovableRunner
    phone: PhoneRunner | None = None
    """Wraps the runner while Match phone is on."""
    exact: bool = False
    """Every request is treated as one that must repeat bit for bit."""
    speculator: Speculator = field(init=False)

    def __post_init__(self) -> None:
        self.speculator = Speculator(self.model.call_costs)


class Chat:
    """Holds no history: each request brings its own, and the cache is reused by token ids.

    For one thread at a time; any thread may set the cancel flag.
    """

    def __init__(self, model: LanguageModel, tool_format: str | None = None) -> None:
        template = ChatTemplate(model.config)
        dialect = Dialect(template, model.tokenizer.as_text, tool_format)
        self.context_length = model.contract.context
        self.thinking_default = template.thinking_default
        self._open: _OpenChat | None = _OpenChat(model, dialect, model.new_runner())

    @classmethod
    def load(
        cls,
        files: ModelFiles,
        cache_folder: Path | None = None,
        on_progress: Callable[[float], None] | None = None,
        device: DeviceChoice = "cpu",
    ) -> "Chat":
        return cls(LanguageModel.load(files, cache_folder, on_progress, device), files.tool_format)

    @property
    def model(self) -> LanguageModel:
        return self._require_open().model

    @property
    def runner(self) -> MovableRunner:
        return self._require_open().runner

    @property
    def speculator(self) -> Speculator:
        return self._require_open().speculator

    def fork(self) -> "Chat":
        """Another chat on the same weights, with an empty cache of its own."""
        own, forked = self._require_open(), copy(self)
        forked._open = _OpenChat(own.model, own.dialect, own.model.new_runner())
        return forked

    def stay_exact(self) -> None:
        """For work that uses the runner itself. Under `auto`, this cache keeps to the CPU."""
        own = self._require_open()
        own.runner.place(exact=True)
        own.exact = True

    def close(self) -> None:
        """Saves and frees this chat's cache. The weights go with the last chat that has them."""
        if self._open:
            self._open.runner.save_cache()
            self._open.runner.close()
            self._open.speculator.draft_with(None)
        self._open = None

    def respond(self, request: TurnRequest, cancel: Event) -> Iterator[TurnEvent]:
        """`run_turn`, with every pass on this chat."""
        return run_turn(request, cancel, lambda: nullcontext(self))

    def prefill_ahead(
        self, request: TurnRequest, cancel: Event, question: Message | None = None
    ) -> None:
        """Prefills what will come before the next question. Errors are left for that turn."""
        messages = (*request.messages, question or Message("user", "?"))
        with suppress(RushlightError):
            asked = PassRequest(replace(request, messages=messages), (), request.tools)
            list(self.prepare(asked, cancel).run(max_tokens=0))

    def prompt_for(self, request: TurnRequest) -> Prompt:
        """That of the turn's first pass. It touches no cache, so any thread may ask."""
        own = self._require_open()
        offer = request.tools if request.tools and request.tools.tools else None
        asked = self._with_thinking(PassRequest(request, (), offer))
        return build_prompt(own.model, own.dialect, asked)[0]

    def prepare(self, asked: PassRequest, cancel: Event) -> ModelPass:
        """One pass, set up as a turn would set it up, and not yet run."""
        own, policy = self._require_open(), asked.request.policy
        asked = self._with_thinking(asked)
        phone = (own.phone or PhoneRunner(own.runner)) if policy.matches_phone else None
        speculator = own.speculator if own.speculator.enabled else None
        model_pass = ModelPass(own.model, own.dialect, own.runner, asked, cancel, phone, speculator)
        # Only now, so that a request that is refused does not cost the cache.
        if own.phone and not phone:
            own.phone.clear()
        own.phone = phone
        own.runner.place(exact=own.exact or asked.request.must_repeat)
        own.runner.keep_as_stock(policy.stock_cache)
        return model_pass

    def _with_thinking(self, asked: PassRequest) -> PassRequest:
        if asked.request.thinking is not None:
            return asked
        return replace(asked, request=replace(asked.request, thinking=self.thinking_default))

    def _require_open(self) -> _OpenChat:
        if self._open is None:
            raise RushlightError("The model has been unloaded.")
        return self._open
