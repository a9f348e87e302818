"""One pass of the model: a prompt is prefilled, and tokens are decoded up to an end token."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from threading import Event

from rushlight.chat.draft import Draft
from rushlight.chat.guides import AnswerGuide, answer_guide, call_guide
from rushlight.chat.logprobs import LogprobRecorder
from rushlight.chat.masked_sampler import MaskedSampler
from rushlight.chat.messages import (
    FinishReason,
    PassRecord,
    PrefillProgress,
    Prompted,
    TextDelta,
    Timings,
    TurnEvent,
)
from rushlight.chat.pass_prompt import PassRequest, build_prompt, encode_media
from rushlight.chat.pass_timer import PassTimer
from rushlight.chat.phone.runner import PhoneRunner
from rushlight.chat.prefill import Prefill, start_prefill
from rushlight.chat.prompt import Prompt
from rushlight.chat.reasoning_closer import ReasoningCloser
from rushlight.chat.reply_parser import ReplyParser
from rushlight.chat.reply_writer import ReplyWriter
from rushlight.chat.stop_texts import StopTexts
from rushlight.chat.tools.tool import ToolCall
from rushlight.chat.wire import Dialect
from rushlight.engine.constraints.choice_probabilities import choice_probabilities
from rushlight.engine.devices.movable_runner import MovableRunner
from rushlight.engine.model import LanguageModel
from rushlight.engine.runtime.drafts.speculator import Speculator
from rushlight.engine.runtime.program import Logits
from rushlight.errors import Cancelled, RushlightError

_ONLY_THE_CPU_REPEATS = "A seed or Match phone asks for results that repeat exactly."


@dataclass(frozen=True)
class PassResult:
    """Plain values, so that a turn can keep it without keeping the model."""

    reason: FinishReason
    error: str
    prompt: Prompt
    content: str
    reasoning: str
    tokens: tuple[int, ...]
    calls: tuple[ToolCall, ...]
    malformed: tuple[str, ...]
    declined: bool
    """The model wrote that no tool fits."""
    made_up_result: bool
    """The model went on to write a tool's result itself."""
    choice_probabilities: tuple[tuple[str, float], ...]
    timings: Timings
    record: PassRecord
    stop_text: str
    reasoning_tokens: int

    @property
    def called(self) -> bool:
        return bool(self.calls or self.malformed)


class ModelPass:
    """Whatever cannot start raises on construction, before the model has done any work."""

    def __init__(
        self,
        model: LanguageModel,
        dialect: Dialect,
        runner: MovableRunner,
        asked: PassRequest,
        cancel: Event,
        phone: PhoneRunner | None = None,
        speculator: Speculator | None = None,
    ) -> None:
        """`phone` wraps `runner`, and is given only under Match phone."""
        self._timer = PassTimer()
        self._model, self._runner, self._phone = model, runner, phone
        self._asked, self._cancel, self._speculator = asked, cancel, speculator
        request, policy = asked.request, asked.request.policy
        self.format = dialect.format
        self.prompt, self._continued = build_prompt(model, dialect, asked)
        self.opens_in_reasoning = self.format.reasoning.is_open_after(self.prompt.text)
        self.seed = policy.round_seed(request.sampling.seed or 0, len(asked.rounds))
        self._stops = StopTexts(request.stop_texts)
        self._cached: int | None = None
        self._decoded = 0
        self._start_reply()
        begun = asked.answers or bool(asked.unfinished and asked.unfinished.content)
        # The format that is in force. While a call may still come, there is none.
        self._output_format = request.output_format if begun or not asked.offer else None
        if self._output_format:
            self.writer.guide = answer_guide(
                model, self._output_format, self._parser, self._reasoning_opener()
            )
        elif request.tools:
            opener, first = self._reasoning_opener(), not asked.rounds
            self.writer.guide = call_guide(
                model, self.format, self._parser, asked.offer, opener, first=first
            )
        for token in self._continued:
            self.writer.push(token)
        self._start_sampling()
        self._draft = None
        if request.output_format and not self._output_format:
            self._draft = Draft(self.writer, self.format)
        # A guide ends a reply with any end token that the model is known to have.
        self.end_ids = model.end_ids if self.writer.guide else policy.end_ids(model)

    def _start_reply(self) -> None:
        # Even where none is on offer any more, a call is taken out of the answer.
        offer = self._asked.request.tools
        schemas = {tool.name: tool.parameters for tool in offer.tools} if offer else {}
        self._parser = ReplyParser(
            self.format, schemas.keys(), in_reasoning=self.opens_in_reasoning, schemas=schemas
        )
        after: Sequence[int] = ()
        if self._asked.request.raw_prompt is not None:
            self._parser.take_verbatim()
            after = self.prompt.tokens[-1:]
        self.writer = ReplyWriter(self._model.tokenizer, self._parser, None, after)

    def _start_sampling(self) -> None:
        model, request, written = self._model, self._asked.request, tuple(self.writer.tokens)
        chain = request.policy.sampler(
            model, request.sampling, self.seed, self.prompt.tokens, written
        )
        closer = None
        if asked := request.answer_now:
            closer = ReasoningCloser(model, self.format.reasoning, self.writer, asked)
        self.sampler = MaskedSampler(
            chain, self.writer, request.token_filter, model.grammars, closer
        )
        self._logprobs = None
        if request.top_logprobs is not None:
            self._logprobs = LogprobRecorder(self.sampler, model, request.top_logprobs)

    def _reasoning_opener(self) -> int | None:
        if self._asked.request.thinking is False or self.opens_in_reasoning:
            return None
        return self._model.tokenizer.marker_id(self.format.reasoning.opening)

    def run(self, max_tokens: int | None) -> Generator[TurnEvent, None, PassResult]:
        length, seed = len(self.prompt.tokens), self._asked.request.sampling.seed or 0
        dropped, unseen = self.prompt.dropped_messages, self.prompt.unseen
        yield Prompted(length + len(self._continued), dropped, seed, unseen, self._parser.content)
        began_on = Timings(device=self._runner.device)
        reason: FinishReason = "cancelled"
        error, choices = "", tuple[tuple[str, float], ...]()
        try:
            self.encode_media()
            if not self._cancel.is_set():
                yield from self._prefill()
            if not self._cancel.is_set():
                reason = yield from self._decode(max_tokens)
            if reason == "stop" and not self._stops.found:
                choices = self._weigh_choices()
        except Cancelled:
            reason = "cancelled"
        except RushlightError as failure:
            reason, error = "error", str(failure)
        yield from self._flush(cut_short=reason != "stop")
        if self._stops.found and reason == "length":
            reason = "stop"
        answered = reason == "stop" and not self._stops.found
        held = self._output_format if answered else None
        if held and (problem := held.misfit(self._parser.content)):
            reason, error = "error", f"The answer does not fit the schema: {problem}."
        return self._result(reason, error, choices, self._timings().after(began_on))

    def encode_media(self) -> None:
        unfilled = self.prompt

        def encode() -> None:
            media = self._runner.program.media
            assert media, "only a model with an encoder is given slots"
            earlier = media.encoded
            self._timer.start_stage()
            self.prompt = encode_media(unfilled, media, self._cancel)
            self._timer.encoded(media.encoded - earlier)

        if unfilled.slots:
            self._runner.encode(encode)

    def start_prefill(self, written: Sequence[int]) -> Prefill:
        """Of the prompt, and `written` after it."""
        tokens = [*self.prompt.tokens, *written]
        if self._phone:
            return self._phone.start_prefill(tokens, self.prompt.discarded, self._cancel)
        return start_prefill(self._runner, tokens, self._cancel)

    def withdraw(self) -> None:
        """Takes what was prefilled back out of the cache."""
        if self._cached is not None:
            self._runner.rewind(self._cached)

    def _prefill(self) -> Iterator[PrefillProgress]:
        prefill = self.start_prefill(self._continued)
        self._cached = prefill.cached
        self._timer.reused(prefill.cached)
        yield PrefillProgress(0, prefill.total)
        self._timer.start_stage()
        for done in prefill.progress:
            self._timer.prefilled(done)
            yield PrefillProgress(done, prefill.total)

    def _decode(self, max_tokens: int | None) -> Generator[TextDelta, None, FinishReason]:
        self._timer.start_stage()
        if draft := self._draft:
            if reason := (yield from self._write_draft(draft, max_tokens)):
                return reason
            self._turn_to_answer(draft)
            if max_tokens is not None:
                max_tokens -= draft.kept - len(self._continued)
        plain = not (self._logprobs or self._asked.request.stop_texts)
        for step in self._steps(max_tokens):
            if isinstance(step, str):
                return step
            if plain:
                yield from self.writer.push(step)
                continue
            yield from self._filtered(self.writer.push(step))
            if self._stops.found:
                break
        return "stop"

    def _steps(self, max_tokens: int | None) -> Iterator[int | FinishReason]:
        runner, sampler = self._runner, self._logprobs or self.sampler
        start = len(runner.tokens) - self._decoded
        drafter = None
        if self._speculator and runner.takes_drafts and max_tokens != 0:
            forced = self.writer.guide.forced if self.writer.guide else tuple
            drafter = self._speculator.start(runner, forced, self._timer.drafts, self._cancel)
        for step in runner.generate(sampler, self.end_ids, self._cancel, max_tokens, drafter):
            self._decoded = len(runner.tokens) - start
            self._timer.decoded(self._decoded)
            if not isinstance(step, str):
                self._timer.wrote_token(self._parser.in_reasoning)
            yield step

    def _write_draft(
        self, draft: Draft, max_tokens: int | None
    ) -> Generator[TextDelta, None, FinishReason | None]:
        """None says that the model is not calling, so the answer is still to be written."""
        for step in self._steps(max_tokens):
            if not isinstance(step, str):
                yield from self._filtered(draft.push(step))
            elif step == "stop":
                # Some syntaxes are only known to be a call once the reply has ended.
                self.writer.finish(cut_short=False)
                return step if self._parser.splitter.calls or self._malformed else None
            elif step == "cancelled" or draft.is_calling or self._parser.in_reasoning:
                return step
            if draft.is_prose:
                break
        return None

    def _turn_to_answer(self, draft: Draft) -> None:
        """Goes back to where the reasoning ended, with the format in force."""
        kept, dropped = self.writer.tokens[: draft.kept], len(self.writer.tokens) - draft.kept
        pending = self._logprobs.pending if self._logprobs else []
        self._draft, self._output_format = None, self._asked.request.output_format
        assert self._output_format
        self._start_reply()
        for token in kept:
            self.writer.push(token)
        self.writer.guide = answer_guide(self._model, self._output_format, self._parser, None)
        if kept:
            self.writer.guide.skip_reasoning(len(kept))
        self._start_sampling()
        if self._logprobs:
            self._logprobs.pending = pending[: max(len(pending) - dropped, 0)]
        list(self.start_prefill(kept).progress)

    @property
    def _malformed(self) -> tuple[str, ...]:
        # A client gets such a call as text, which would break its format.
        offer = self._asked.request.tools
        hidden = self._stops.found or (self._draft and offer and offer.hand_back)
        return () if hidden else tuple(self._parser.splitter.malformed)

    def _filtered(self, deltas: Sequence[TextDelta]) -> Iterator[TextDelta]:
        """Cut at the first stop text, and with the log-probabilities that were asked for."""
        for delta in deltas:
            text = self._stops.push(delta.text) if delta.part == "content" else delta.text
            if text:
                yield self._with_logprobs(TextDelta(delta.part, text))

    def _flush(self, *, cut_short: bool) -> Iterator[TextDelta]:
        if not self._stops.found:
            deltas = self.writer.finish(cut_short=cut_short)
            shown = [delta for delta in deltas if not self._draft or delta.part == "reasoning"]
            yield from self._filtered(shown)
        if self._stops.held or (self._logprobs and self._logprobs.pending):
            yield self._with_logprobs(TextDelta("content", self._stops.held))

    def _with_logprobs(self, delta: TextDelta) -> TextDelta:
        return self._logprobs.attach_to(delta) if self._logprobs else delta

    def _weigh_choices(self) -> tuple[tuple[str, float], ...]:
        choice, guide = self._output_format, self.writer.guide
        if not choice or choice.kind != "choice":
            return ()
        assert isinstance(guide, AnswerGuide)
        before_answer = self.writer.tokens[: guide.free_tokens]
        room = self._model.contract.context - len(self.prompt.tokens) - len(before_answer)

        def logits_after(answer: Sequence[int]) -> Logits | None:
            if len(answer) > room:
                return None
            list(self.start_prefill([*before_answer, *answer]).progress)
            return None if self._cancel.is_set() else self._runner.logits

        return choice_probabilities(self._model.grammars, choice, logits_after)

    def _timings(self) -> Timings:
        device, placement = self._runner.device, self._runner.placement
        why_cpu = _ONLY_THE_CPU_REPEATS if device != placement.usual.device else placement.why_cpu
        return replace(self._timer.timings(), device=device, why_cpu=why_cpu)

    def _result(
        self,
        reason: FinishReason,
        error: str,
        choices: tuple[tuple[str, float], ...],
        timings: Timings,
    ) -> PassResult:
        splitter, content, offer = self._parser.splitter, self._parser.content, self._asked.offer
        tokens = self.writer.tokens
        if self._draft:  # Its prose is no part of the reply.
            content, tokens = "", tokens if splitter.calls else tokens[: self._draft.kept]
        record = PassRecord(
            rounds_before=len(self._asked.rounds),
            prompt_tokens=len(self.prompt.tokens),
            cached_tokens=self._cached or 0,
            written_tokens=len(self.writer.tokens) - len(self._continued),
            tools=tuple(tool.name for tool in offer.tools) if offer else (),
            seed=self.seed,
            stop_text=self._stops.found,
        )
        return PassResult(
            reason=reason,
            error=error,
            prompt=self.prompt,
            content=content[: len(content) - self._stops.cut],
            reasoning=self._parser.reasoning,
            tokens=tuple(tokens),
            calls=tuple(splitter.calls),
            malformed=self._malformed,
            declined=splitter.declined,
            made_up_result=splitter.ended,
            choice_probabilities=choices,
            timings=timings,
            record=record,
            stop_text=self._stops.found,
            reasoning_tokens=self._timer.reasoning_tokens,
        )
