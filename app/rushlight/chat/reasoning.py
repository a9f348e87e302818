"""Splits a streaming reply into reasoning and answer, alike however the text is cut."""

from dataclasses import dataclass
from typing import Literal

from rushlight.chat.messages import TextDelta

Part = Literal["reasoning", "content"]


@dataclass(frozen=True)
class ReasoningMarkers:
    opening: str
    closing: str
    label: str = ""
    """Follows the opening marker and belongs to it, even when cut short."""

    def is_open_after(self, prompt: str) -> bool:
        return prompt.rstrip().endswith((self.opening + self.label).rstrip())


THINK = ReasoningMarkers("<think>", "</think>")
GEMMA = ReasoningMarkers("<|channel>", "<channel|>", "thought\n")


def markers_for(template: str) -> ReasoningMarkers:
    return GEMMA if GEMMA.opening in template else THINK


class ReasoningSplitter:
    """A block counts only at the start of the reply, and ends at its first closing marker.

    Both parts lose their outer whitespace. Whatever may yet turn out to be a marker, or trailing
    whitespace, is held back.
    """

    def __init__(self, markers: ReasoningMarkers, *, in_reasoning: bool = False) -> None:
        self._markers = markers
        self._stage: Literal["start", "label"] | Part = "reasoning" if in_reasoning else "start"
        self._held = ""
        self._spaces: list[str] = []
        self._pieces: dict[Part, list[str]] = {"reasoning": [], "content": []}

    @property
    def in_reasoning(self) -> bool:
        return self._stage in ("label", "reasoning")

    def text(self, part: Part) -> str:
        return "".join(self._pieces[part])

    def push(self, text: str) -> list[TextDelta]:
        text, self._held = self._held + text, ""
        markers = self._markers
        if self._stage == "start":
            text = text.lstrip()
            if text.startswith(markers.opening):
                self._stage, text = "label", text[len(markers.opening) :]
            elif markers.opening.startswith(text):
                self._held = text
                return []
            else:
                self._stage = "content"
        if self._stage == "label":
            labelled = max(
                n for n in range(len(markers.label) + 1) if text.startswith(markers.label[:n])
            )
            rest = text[labelled:]
            if text.startswith(markers.label) or rest.startswith(markers.closing):
                text = rest
            elif markers.closing.startswith(rest):
                self._held = text
                return []
            self._stage = "reasoning"
        if self._stage == "content":
            return self._emit("content", text)
        thought, closed, answer = text.partition(markers.closing)
        if closed:
            deltas = self._emit("reasoning", thought)
            self._stage, self._spaces = "content", []
            return deltas + self._emit("content", answer)
        safe = len(text) - _unfinished_marker(text, markers.closing)
        self._held = text[safe:]
        return self._emit("reasoning", text[:safe])

    def finish(self) -> list[TextDelta]:
        """Releases what was held back in case it became a marker."""
        held, self._held = self._held, ""
        if self._stage == "label":
            return []
        return self._emit("reasoning" if self.in_reasoning else "content", held)

    def _emit(self, part: Part, text: str) -> list[TextDelta]:
        pieces = self._pieces[part]
        text = text if pieces else text.lstrip()
        body = text.rstrip()
        if not body:
            self._spaces.append(text)
            return []
        pieces.append("".join(self._spaces) + body)
        self._spaces = [text[len(body) :]]
        return [TextDelta(part, pieces[-1])]


def _unfinished_marker(text: str, marker: str) -> int:
    """How many characters at the end of `text` are the start of `marker`."""
    return next((n for n in range(len(marker) - 1, 0, -1) if text.endswith(marker[:n])), 0)
