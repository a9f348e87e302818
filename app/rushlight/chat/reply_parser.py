"""The one streaming parser: a reply's text to its reasoning, its answer and its calls."""

from collections.abc import Collection, Mapping

from rushlight.chat.call_splitter import CallSplitter
from rushlight.chat.families.format import CallFormat
from rushlight.chat.messages import TextDelta
from rushlight.chat.reasoning import ReasoningSplitter
from rushlight.chat.tools.tool import Schema


class ReplyParser:
    """`offered` names the tools. With none, nothing is a call. `schemas` are by name."""

    def __init__(
        self,
        format: CallFormat,
        offered: Collection[str] = (),
        *,
        in_reasoning: bool = False,
        schemas: Mapping[str, Schema] | None = None,
    ) -> None:
        self.splitter = CallSplitter(format, offered, schemas or {})
        self._blocks = ReasoningSplitter(format.reasoning, in_reasoning=in_reasoning)
        self._reasoning, self._content = _Stripped(), _Stripped()
        self._answering = self._verbatim = False

    @property
    def in_reasoning(self) -> bool:
        return self._blocks.in_reasoning

    @property
    def can_end_reasoning(self) -> bool:
        """In the reasoning, and past the whole of its opening."""
        return self._blocks.is_past_label

    @property
    def reasoning(self) -> str:
        return "".join(self._reasoning.pieces)

    @property
    def content(self) -> str:
        return "".join(self._content.pieces)

    def take_verbatim(self) -> None:
        """From here on all text is the answer, whitespace included: a format decides what it is."""
        self._verbatim = True

    def push(self, text: str) -> list[TextDelta]:
        if self._verbatim:
            self._content.pieces.append(text)
            return [TextDelta("content", text)] if text else []
        thought, answer = self._blocks.push(text)
        return self._deltas(thought, self._split(answer))

    def finish(self) -> list[TextDelta]:
        thought, answer = self._blocks.finish()
        return self._deltas(thought, self._split(answer) + self.splitter.finish())

    def _split(self, answer: str) -> list[str | None]:
        # The answer's first line starts at its first word.
        answer = answer if self._answering else answer.lstrip()
        self._answering = self._answering or bool(answer)
        return self.splitter.push(answer)

    def _deltas(self, thought: str, pieces: list[str | None]) -> list[TextDelta]:
        deltas = (
            TextDelta("reasoning", self._reasoning.add(thought)),
            TextDelta("content", "".join(map(self._content.add, pieces))),
        )
        return [delta for delta in deltas if delta.text]


class _Stripped:
    """Text without its outer whitespace. Where a call splits it, one newline joins the parts."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._gap: list[str] = []
        self._at_start = True

    def add(self, text: str | None) -> str:
        if text is None:
            self._gap, self._at_start = ["\n"] if self.pieces else [], True
            return ""
        text = text.lstrip() if self._at_start else text
        if not (body := text.rstrip()):
            self._gap.append(text)
            return ""
        self.pieces.append("".join(self._gap) + body)
        self._gap, self._at_start = [text[len(body) :]], False
        return self.pieces[-1]
