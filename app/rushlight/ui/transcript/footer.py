"""The line under a message: its actions, its versions, and how the reply went."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from rushlight.history.records import Generation, StoredMessage
from rushlight.ui.controls.widgets import (
    STRETCH,
    CopyButton,
    ElidedLabel,
    IconButton,
    counted,
    label,
    plain_tooltip,
    row,
)
from rushlight.ui.transcript.folding import few_lines, one_line
from rushlight.ui.transcript.state import MessageRequests, RowState

ENDINGS = {
    "cancelled": "Stopped",
    "length": "Reached the length limit",
    "max_tool_turns": "Reached the limit of tool rounds",
    "repeated": "Stopped for repeating itself",
    "interrupted": "Interrupted",
    "error": "Failed",
}


class Footer(QWidget):
    def __init__(self, state: RowState, requests: MessageRequests) -> None:
        super().__init__()
        self._message, self._requests = state.message, requests
        self._earlier = IconButton("chevron-left", "Previous version", lambda: self._step(-1))
        self._count = label("", "small", "muted")
        self._later = IconButton("chevron-right", "Next version", lambda: self._step(1))
        self._copy = CopyButton("Copy", lambda: self._message.content)
        self._edit = IconButton("edit", "Edit", lambda: requests.edit_began.emit(self._message))
        self._regenerate = IconButton(
            "regenerate", "Regenerate", lambda: requests.regenerate.emit(self._message)
        )
        self._other_model = IconButton("models", "Regenerate with another model", self._ask_other)
        self._inspect = IconButton("lab", "Inspect", lambda: requests.inspect.emit(self._message))
        self._delete = IconButton("trash", "Delete", lambda: requests.delete.emit(self._message))
        self._resume = IconButton(
            "continue", "Continue", lambda: requests.resume.emit(self._message), caption="Continue"
        )
        self.status = ElidedLabel("small", "muted")
        self._on_hover = [
            self._copy,
            self._edit,
            self._regenerate,
            self._other_model,
            self._inspect,
            self._delete,
        ]
        versions = self._earlier, self._count, self._later
        if state.message.role == "user":
            line = row(STRETCH, self.status, *self._on_hover, *versions, self._resume, spacing=0)
        else:
            line = row(*versions, *self._on_hover, self._resume, self.status, spacing=0)
            line.setStretchFactor(self.status, 1)
        self.setLayout(line)
        self.setFixedHeight(self._copy.sizeHint().height())
        self._shape: object = None

    def show_state(self, state: RowState) -> None:
        self._message = message = state.message
        self.status.setText(one_line(state.phase) or _summary(message))
        shape = (
            bool(state.phase),
            state.versions,
            state.is_last,
            state.busy,
            state.plain,
            state.outlook,
        )
        if shape == self._shape:
            return
        self._shape, ended, reply = shape, not state.phase, message.role == "assistant"
        side = Qt.AlignmentFlag.AlignRight if ended else Qt.AlignmentFlag.AlignLeft
        self.status.setAlignment(side | Qt.AlignmentFlag.AlignVCenter)
        self.status.setToolTip(plain_tooltip(_details(message.generation)) if ended else "")
        place = state.versions.index(message.id) if state.versions else 0
        self._count.setText(f"{place + 1} / {len(state.versions)}")
        self._count.setAccessibleName(f"Version {place + 1} of {len(state.versions)}")
        for part in (self._earlier, self._count, self._later):
            part.setVisible(ended and len(state.versions) > 1)
        self._copy.setVisible(ended)
        self._edit.setVisible(ended)
        is_unanswered = state.is_last and message.role == "user"
        self._regenerate.setVisible(ended and (message.can_regenerate or is_unanswered))
        self._delete.setVisible(ended)
        whole = "version" if len(state.versions) > 1 else "message"
        self._delete.change("trash", f"Delete this {whole}")
        self._other_model.setVisible(ended and reply and message.can_regenerate)
        self._inspect.setVisible(ended and reply and message.can_regenerate and not state.plain)
        self._resume.setVisible(ended and state.outlook.continues)
        for action, possible in (
            (self._earlier, place > 0),
            (self._later, place < len(state.versions) - 1),
            *((each, True) for each in (*self._on_hover[1:], self._resume)),
        ):
            action.setEnabled(possible and not state.busy)
            why = ": wait for the reply, or stop it" if state.busy else ""
            action.setToolTip(action.accessibleName() + why)

    def reveal(self, revealed: bool) -> None:
        for action in self._on_hover:
            action.set_concealed(not revealed)

    def focus_version_switch(self, step: int) -> None:
        wanted, other = (self._later, self._earlier)[:: 1 if step > 0 else -1]
        (wanted if wanted.isEnabled() else other).setFocus()

    def _step(self, step: int) -> None:
        self._requests.step_version.emit(self._message, step)

    def _ask_other(self) -> None:
        corner = self._other_model.mapToGlobal(self._other_model.rect().bottomLeft())
        self._requests.regenerate_with_other.emit(self._message, corner)


def _summary(message: StoredMessage) -> str:
    if (generation := message.generation) is None:
        return ""
    parts = [ENDINGS.get(generation.finish_reason, "")]
    if generation.finish_reason == "stop" and not message.content:
        parts.append("The model gave no answer")
    if dropped := generation.dropped_messages:
        parts.append(f"{counted(dropped, 'earlier message')} left out")
    if generation.timings.involves_gpu:
        parts.append(generation.timings.device_name)
    if speed := generation.timings.decode_tokens_per_s:
        parts.append(f"{speed:.0f} tokens/s" if speed >= 10 else f"{speed:.1f} tokens/s")
    if written := len(generation.tokens) + sum(len(each.tokens) for each in message.rounds):
        parts.append(counted(written, "token"))
    return "  ·  ".join(filter(None, parts))


def _details(generation: Generation | None) -> str:
    if generation is None or not generation.model:  # No model here wrote it.
        return ""
    timings = generation.timings
    lines = [f"{generation.model} {generation.variant}"]
    if timings.first_token_s:
        lines += [
            f"First token after {timings.first_token_s:.2f} s",
            f"Read {counted(timings.prefill_tokens, 'token')} at "
            f"{timings.prefill_tokens_per_s:,.0f} tokens/s; {timings.cached_tokens:,} were cached",
        ]
    if timings.device:
        lines.append(f"Written on the {timings.device_name}")
    if timings.why_cpu:
        lines.append(timings.why_cpu)
    if timings.about_drafts:
        lines.append(timings.about_drafts)
    if timings.encoded_items:
        lines.append(
            f"Encoded {counted(timings.encoded_items, 'attachment')} in {timings.encode_s:.2f} s"
        )
    if generation.seed is not None:
        lines.append(f"Seed {generation.seed}")
    return few_lines("\n".join(lines))
