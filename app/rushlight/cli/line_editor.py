"""Where messages are typed: editing, history, pastes and the completion of commands."""

import signal
from collections.abc import Callable, Iterator
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import create_output

from rushlight.cli.input_history import InputHistory
from rushlight.cli.reply_output import note
from rushlight.cli.slash_commands import COMMANDS, parse_command
from rushlight.signals import termination_signals


class LineEditor:
    def __init__(self, home: Path, model_names: Callable[[], list[str]]) -> None:
        self._history, self._completer = InputHistory(home), _CommandCompleter(model_names)
        self._was_interrupted = False
        self._session: PromptSession[str] = PromptSession(
            [("bold", "> ")],
            multiline=True,
            prompt_continuation="  ",
            history=self._history,
            completer=self._completer,
            # Only then, since the menu's room below the line scrolls the last reply away.
            complete_while_typing=Condition(self._is_at_command),
            key_bindings=self._keys(),
            enable_suspend=True,
            # With the replies sent to a file, the line is edited on standard error.
            output=create_output(always_prefer_tty=True),
        )

    def read(self) -> str:
        """Raises `EOFError` on Ctrl+D, and `KeyboardInterrupt` on Ctrl+C twice with no text."""
        self._was_interrupted = False
        while True:
            self._completer.forget_models()
            try:
                line = self._prompt()
            except KeyboardInterrupt:
                # One more than it took to stop a reply must not cost the conversation.
                if self._was_interrupted:
                    raise
                self._was_interrupted = True
                note("Ctrl+C again, Ctrl+D or /quit leaves.")
            else:
                self._history.save()
                return line

    def _prompt(self) -> str:
        """SIGTERM and SIGHUP wait for the editor to close: its loop would swallow their error."""
        app = self._session.app
        received: list[int] = []

        def close_if_signalled() -> None:
            if received and app.future and not app.future.done():
                app.exit(result="")

        def postpone(number: int, _: object) -> None:
            received.append(number)
            if app.loop:
                app.loop.call_soon_threadsafe(close_if_signalled)

        handlers = {number: signal.signal(number, postpone) for number in termination_signals()}
        try:
            return self._session.prompt(pre_run=close_if_signalled, set_exception_handler=False)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            if received:
                signal.raise_signal(received[0])

    def _is_at_command(self) -> bool:
        return self._session.default_buffer.text.startswith("/")

    def _keys(self) -> KeyBindings:
        keys, editing = KeyBindings(), has_focus("DEFAULT_BUFFER")

        @keys.add("enter", filter=editing)
        def send(event: KeyPressEvent) -> None:
            if _is_within_paste(event):
                event.current_buffer.insert_text("\n")
            else:
                event.current_buffer.validate_and_handle()

        @keys.add("escape", "enter", filter=editing)
        def break_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        @keys.add("tab", filter=editing)
        def complete(event: KeyPressEvent) -> None:
            buffer = event.current_buffer
            if "\n" in buffer.text or not self._is_at_command():
                buffer.insert_text("\t")
                return
            # Not left to the menu, which ignores a Tab that comes while it is being filled.
            found = list(self._completer.get_completions(buffer.document, CompleteEvent()))
            if buffer.complete_state and len(buffer.complete_state.completions) > 1:
                buffer.complete_next()
            elif len(found) == 1:
                buffer.apply_completion(found[0])
            else:
                buffer.start_completion(insert_common_part=True)

        @keys.add(
            "c-c", filter=editing & Condition(lambda: self._session.default_buffer.text != "")
        )
        def clear(event: KeyPressEvent) -> None:
            self._was_interrupted = False
            event.current_buffer.reset()

        return keys


def _is_within_paste(event: KeyPressEvent) -> bool:
    """A terminal does not mark a paste during a reply, and some never do. Its lines come at once.

    Commands that were typed ahead stay apart.
    """
    waiting = (key for key in event.key_processor.input_queue if key.key != Keys.CPRResponse)
    following = "".join(key.data for key in waiting).strip()
    if not following or not following[0].isprintable():
        return False
    neighbours = map(parse_command, (event.current_buffer.text, following.splitlines()[0]))
    return not any(typed and typed.command for typed in neighbours)


class _CommandCompleter(Completer):
    def __init__(self, model_names: Callable[[], list[str]]) -> None:
        self._model_names = model_names
        self._models: list[str] | None = None

    def forget_models(self) -> None:
        self._models = None

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        line = document.text_before_cursor
        if "\n" in line or not (typed := parse_command(line)):
            return
        if line.endswith(f"/{typed.word}") and not typed.argument:
            for command in COMMANDS:
                if command.name.startswith(typed.word.lower()):
                    yield Completion(f"/{command.name}", -len(line), command.usage, command.about)
            return
        if not typed.command:
            return
        begun = line.lstrip()[len(typed.word) + 1 :].lstrip()
        if typed.command.name == "attach":
            for path in PathCompleter(expanduser=True).get_completions(Document(begun), event):
                ending = "/" if path.display_text.endswith("/") else ""
                yield Completion(path.text + ending, path.start_position, path.display)
            return
        choices = list(typed.command.choices)
        if typed.command.name == "model":
            choices = self._models = self._models or self._model_names()
        yield from (Completion(each, -len(begun)) for each in choices if each.startswith(begun))
