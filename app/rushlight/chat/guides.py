"""Decides, token by token, what a reply may write next under a format or strict tools."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from rushlight.chat.families.call_grammar import MOST_CALLS, CallGrammar
from rushlight.chat.families.format import CallFormat
from rushlight.chat.messages import ToolOffer
from rushlight.chat.reply_parser import ReplyParser
from rushlight.chat.tools.tool import Tool
from rushlight.engine.constraints.digit_limit import DigitLimit
from rushlight.engine.constraints.formats import OutputFormat
from rushlight.engine.constraints.lark import problem_with
from rushlight.engine.constraints.matcher import Mask, Matcher
from rushlight.engine.constraints.token_rule import TokenRule
from rushlight.engine.model import LanguageModel
from rushlight.errors import RushlightError

_GAPS = ("\n", "\n\n")


class Guide(Protocol):
    def mask(self) -> Mask | None:
        """None leaves the next token free."""

    def accept(self, token: int) -> None:
        """Called before the parser sees the token."""

    def forced(self) -> Sequence[int]:
        """The next tokens, as far as a grammar leaves no choice. It changes nothing."""


class AnswerGuide:
    """Holds the whole answer to a grammar. Reasoning is free, but cannot end the reply."""

    def __init__(
        self,
        model: LanguageModel,
        matcher: Matcher | DigitLimit,
        parser: ReplyParser,
        *,
        opening: int | None,
        verbatim: bool,
    ) -> None:
        """`opening` is the token that may still open a reasoning block."""
        self._grammars, self._parser, self._verbatim = model.grammars, parser, verbatim
        self._matcher = matcher
        self._thinking = model.grammars.mask_of(TokenRule(banned=model.grammars.end_ids))
        gaps = (model.grammars.tokens_of(gap) for gap in _GAPS)
        self._gaps = [tokens[0] for tokens in gaps if len(tokens) == 1]
        self._before_answer = [] if opening is None else [opening]
        self.free_tokens = 0
        """How many tokens came before the answer."""
        self._answering = False

    def skip_reasoning(self, tokens: int) -> None:
        """The parser has already read so many."""
        self.free_tokens, self._before_answer = tokens, self._gaps

    def mask(self) -> Mask:
        if self._parser.in_reasoning:
            return self._thinking
        self._match_early_answer()
        mask = self._matcher.mask()
        if self._before_answer:
            return mask | self._grammars.mask_of(TokenRule(allowed=self._before_answer))
        return mask

    def accept(self, token: int) -> None:
        if self._parser.in_reasoning:
            # Models leave an empty line after their reasoning.
            self._before_answer = self._gaps
            self.free_tokens += 1
            return
        self._match_early_answer()
        if self._matcher.advance([token]):
            self._begin_answer()
        elif token in self._before_answer:
            self.free_tokens += 1
        else:
            raise RushlightError("What the reply has written so far does not keep to the format.")
        self._before_answer = []

    def forced(self) -> Sequence[int]:
        return self._matcher.forced() if self._answering else ()

    def _match_early_answer(self) -> None:
        """The token that closed the reasoning may have begun the answer too."""
        if not self._answering and (early := self._parser.content + self._parser.splitter.held):
            if not self._matcher.advance(self._grammars.tokens_of(early)):
                raise RushlightError("The model began its answer outside the format.")
            self._before_answer = []
            self._begin_answer()

    def _begin_answer(self) -> None:
        self._answering = True
        if self._verbatim:
            self._parser.take_verbatim()


class CallGuide:
    """Ends a reply that runs on past its calls. With a grammar, holds each call to it."""

    def __init__(
        self, model: LanguageModel, lark: str | None, parser: ReplyParser, format: CallFormat
    ) -> None:
        self._grammars, self._parser, self._opened = model.grammars, parser, format.opened
        self._start = model.grammars.matcher(lark) if lark else None
        self._matcher: DigitLimit | None = None

    def mask(self) -> Mask | None:
        splitter = self._parser.splitter
        if splitter.ended or len(splitter.calls) + len(splitter.malformed) >= MOST_CALLS:
            return self._grammars.mask_of(TokenRule(allowed=self._grammars.end_ids))
        self._start_matching()
        return self._matcher.mask() if self._matcher else None

    def accept(self, token: int) -> None:
        self._start_matching()
        if self._matcher and not self._matcher.advance([token]):
            self._matcher = None  # Only text from before a Continue can do this.

    def forced(self) -> Sequence[int]:
        return self._matcher.forced() if self._matcher else ()

    def _start_matching(self) -> None:
        if self._matcher or not self._start:
            return
        if self._opened.match(held := self._parser.splitter.held):
            matcher = DigitLimit(self._start.copy(), self._grammars)
            if matcher.advance(self._grammars.tokens_of(held)):
                self._matcher = matcher


def answer_guide(
    model: LanguageModel, output_format: OutputFormat, parser: ReplyParser, opening: int | None
) -> AnswerGuide:
    matcher = model.grammars.matcher(output_format.lark)
    limited = DigitLimit(matcher, model.grammars) if output_format.kind == "schema" else matcher
    return AnswerGuide(model, limited, parser, opening=opening, verbatim=True)


def call_guide(
    model: LanguageModel,
    format: CallFormat,
    parser: ReplyParser,
    offer: ToolOffer | None,
    opening: int | None,
    *,
    first: bool,
) -> Guide:
    """`offer` is that of this pass, and `first` says that the reply has no rounds yet."""
    if not offer or not (offer.strict or offer.required):
        return CallGuide(model, None, parser, format)
    lark = call_grammar(model, format, offer)
    if offer.required and first:
        matcher = DigitLimit(model.grammars.matcher(lark), model.grammars)
        return AnswerGuide(model, matcher, parser, opening=opening, verbatim=False)
    return CallGuide(model, lark, parser, format)


def call_grammar(model: LanguageModel, format: CallFormat, offer: ToolOffer) -> str:
    # jsonschema is slow to import.
    from rushlight.chat.tools.arguments import held_parameters, outline_of
    from rushlight.engine.constraints.schema_reading import UnusableSchema

    def lark_for(tools: Sequence[Tool]) -> str:
        named = {k: v for tool in tools for k, v in tool.parameters.get("$defs", {}).items()}
        grammar = CallGrammar(model.tokenizer.marker_id, named)
        return grammar.finished(format.grammar(grammar, tools))

    def held(tool: Tool) -> Tool:
        try:
            holdable = replace(tool, parameters=held_parameters(tool))
            if not (problem := problem_with(lark_for([holdable]))):
                return holdable
        except UnusableSchema as error:
            problem = str(error)
        except RecursionError:
            problem = "it is nested too deeply"
        if offer.strict and not tool.lenient:
            raise RushlightError(f"Calls of {tool.name} cannot be held to its schema: {problem}.")
        return replace(tool, parameters=outline_of(tool))

    return lark_for([held(tool) for tool in offer.tools])
