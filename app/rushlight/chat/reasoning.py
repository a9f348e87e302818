"""Splits a streaming reply into reasoning and answer, alike however the text is cut."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ReasoningMarkers:
    opening: str
    closing: str
    label: str = ""
    """Follows the opening marker and belongs to it, even when cut short."""
    gap: str = "\n"
    """What models write before the closing marker."""

    def is_open_after(self, prompt: str) -> bool:
        return prompt.rstrip().endswith((self.opening + self.label).rstrip())


THINK = ReasoningMarkers("<think>", "</think>")
BRACKETS = ReasoningMarkers("[THINK]", "[/THINK]", gap="")
GEMMA = ReasoningMarkers("<|channel>", "<channel|>", "thought\n")


class ReasoningSplitter:
    """A block counts only at the start of the reply, and ends at its first closing marker.

    Whatever may yet turn out to be a marker is held back.
    """

    def __init__(self, markers: ReasoningMarkers, *, in_reasoning: bool = False) -> None:
        self._markers = markers
        self._stage: Literal["start", "label", "reasoning", "answer"] = (
            "reasoning" if in_reasoning else "start"
        )
        self._held = ""

    @property
    def in_reasoning(self) -> bool:
        return self._stage in ("label", "reasoning")

    @property
    def is_past_label(self) -> bool:
        return self._stage == "reasoning"

    def push(self, text: str) -> tuple[str, str]:
        """The next pieces of the reasoning and of the answer."""
        text, self._held = self._held + text, ""
        markers = self._markers
        if self._stage == "start":
            text = text.lstrip()
            if text.startswith(markers.opening):
                self._stage, text = "label", text[len(markers.opening) :]
            elif markers.opening.startswith(text):
                self._held = text
                return "", ""
            else:
                self._stage = "answer"
        if self._stage == "label":
            labelled = max(
                n for n in range(len(markers.label) + 1) if text.startswith(markers.label[:n])
            )
            rest = text[labelled:]
            if text.startswith(markers.label) or rest.startswith(markers.closing):
                text = rest
            elif markers.closing.startswith(rest):
                self._held = text
                return "", ""
            self._stage = "reasoning"
        if self._stage == "answer":
            return "", text
        thought, closed, answer = text.partition(markers.closing)
        if closed:
            self._stage = "answer"
            return thought, answer
        safe = len(text) - _unfinished_marker(text, markers.closing)
        self._held = text[safe:]
        return text[:safe], ""

    def finish(self) -> tuple[str, str]:
        """Releases what was held back in case it became a marker."""
        held, self._held = "" if self._stage == "label" else self._held, ""
        return (held, "") if self.in_reasoning else ("", held)


def _unfinished_marker(text: str, marker: str) -> int:
    """How many characters at the end of `text` are the start of `marker`."""
    return next((n for n in range(len(marker) - 1, 0, -1) if text.endswith(marker[:n])), 0)
