"""Questions and answers in the terminal."""

import sys
from collections.abc import Callable
from dataclasses import replace

import click

from rushlight.chat.messages import Message, TurnReply, TurnRequest
from rushlight.cli.attachments import AttachedFiles, dropped_path
from rushlight.cli.chat_model import ChatModel
from rushlight.cli.conversation_input import KEYS, read_lines
from rushlight.cli.download_offer import offer_download
from rushlight.cli.reply_output import Output, note
from rushlight.cli.slash_commands import (
    TypedCommand,
    command_list,
    parse_command,
    parse_piped_command,
)
from rushlight.errors import Cancelled, RushlightError
from rushlight.models.library import ModelLibrary


def ask(model: ChatModel, so_far: TurnRequest, question: Message, output: Output) -> TurnReply:
    request = replace(so_far, messages=(*so_far.messages, question), sampling=model.sampling)
    reply = output.show_turn(model.respond, request)
    if reply.finish_reason == "error":
        raise RushlightError(reply.error)
    if reply.dropped_messages:
        note(f"The oldest {reply.dropped_messages} messages no longer fit the context.")
    if reply.finish_reason == "length" and not output.as_json:
        full = len(reply.prompt_tokens) + len(reply.tokens) >= model.context_length
        note(
            "The reply was cut: " + ("the context is full." if full else "it reached --max-tokens.")
        )
    if reply.finish_reason == "max_tool_turns" and not output.as_json:
        note("The model used up its rounds of tool calls (--max-tool-rounds).")
    return reply


class Conversation:
    """`opening` has the options of every turn, and the system prompt if there is one."""

    def __init__(
        self,
        model: ChatModel,
        opening: TurnRequest,
        output: Output,
        attached: AttachedFiles,
        library: ModelLibrary,
    ) -> None:
        self._model, self._opening, self._output = model, opening, output
        self._attached, self._library = attached, library
        self._turns: list[Message] = []

    def hold(self) -> None:
        """Until the user leaves, or the input ends."""
        name = self._model.installed.display_name
        parse = parse_command if sys.stdin.isatty() else parse_piped_command
        if sys.stdin.isatty():
            note(f"{name}. /help lists the commands, Ctrl+C stops a reply, /quit leaves.")
        else:  # A script may wait for this line.
            note(f"{name}. Ctrl+C stops a reply, /new starts over, /quit leaves.")
        for line in read_lines(self._model_names):
            typed = parse(line)
            if typed and typed.command and typed.is_valid and typed.command.name == "quit":
                return
            try:
                self._handle(line, typed)
            except (RushlightError, KeyboardInterrupt, click.Abort) as error:
                # A script's later lines would get answers to a chat with a turn missing.
                if not sys.stdin.isatty():
                    raise
                has_failed = isinstance(error, RushlightError) and not isinstance(error, Cancelled)
                note(f"Error: {error}" if has_failed else str(error) or "Stopped.")
                if self._attached.items:
                    note("The attached files are kept for your next message. /detach removes them.")

    def _handle(self, line: str, typed: TypedCommand | None) -> None:
        if typed is None:
            self._send(line)
        elif typed.command and typed.is_valid:
            self._run(typed.command.name, typed.argument)
        elif typed.command:
            note(
                f"Nothing was sent. The command is {typed.command.usage}; /say TEXT sends any text."
            )
        else:
            note(f"There is no command /{typed.word}, and nothing was sent.\n{command_list()}")

    def _run(self, name: str, argument: str) -> None:
        actions: dict[str, Callable[[], None]] = {
            "help": lambda: note(f"{command_list()}\n\n{KEYS}"),
            "model": lambda: self._switch_model(argument) if argument else self._list_models(),
            "system": lambda: self._set_system_prompt(argument),
            "think": lambda: self._set_thinking(argument.lower()),
            "attach": lambda: self._attached.add(dropped_path(argument), self._model.installed),
            "detach": self._detach,
            "say": lambda: self._send(argument),
            "new": self._start_over,
        }
        actions[name]()

    def _send(self, text: str) -> None:
        if not text:
            raise RushlightError("Give the text to send: /say TEXT.")
        attached = self._attached
        question = Message("user", text, attachments=tuple(attached.items))
        messages = (*self._opening.messages, *self._turns)
        so_far = replace(self._opening, messages=messages, folders=tuple(attached.folders))
        reply = ask(self._model, so_far, question, self._output)
        if reply.withdrawn:
            note("Stopped. The message was not sent; the Up key brings it back.")
            return
        self._turns += (question, reply.as_message())
        attached.items = []
        if reply.unseen:
            names = ", ".join(dict.fromkeys(item.name for item in reply.unseen))
            note(f"{self._model.installed.display_name} answered without {names}.")
        if sys.stdin.isatty():
            stopped = "Stopped. " if reply.finish_reason == "cancelled" else ""
            timings = reply.timings
            figures = f"{len(reply.tokens)} tokens, {timings.decode_tokens_per_s:.0f} tokens/s"
            if drafted := timings.drafted_tokens:
                figures += f", {timings.accepted_tokens} of {drafted} drafted tokens accepted"
            if timings.involves_gpu:
                figures += f", on the {timings.device_name}"
            note(f"{stopped}{figures}\n")
        if reply.reading and reply.reading.search:
            attached.offer_embedder()

    def _start_over(self) -> None:
        self._turns = []
        self._output.allowed_in_chat.clear()
        note("This is a new chat.")

    def _detach(self) -> None:
        self._attached.clear()
        note("Nothing is attached now.")

    def _set_system_prompt(self, text: str) -> None:
        if text:
            messages = () if text.lower() == "off" else (Message("system", text),)
            self._opening = replace(self._opening, messages=messages)
        if not self._opening.messages:
            note("There is no system prompt.")
        else:
            note("The system prompt is set." if text else self._opening.messages[0].content)

    def _set_thinking(self, choice: str) -> None:
        if (default := self._model.thinking_default) is None:
            note(f"{self._model.installed.display_name} has no Think switch.")
            return
        was_on = default if self._opening.thinking is None else self._opening.thinking
        thinking = choice == "on" if choice else not was_on
        self._opening = replace(self._opening, thinking=thinking)
        note(f"Thinking is {'on' if thinking else 'off'}.")

    def _model_names(self) -> list[str]:
        entries = self._library.entries("chat")
        return [each.name for entry in entries for each in entry.variants if each.installed]

    def _list_models(self) -> None:
        for name in self._model_names():
            note(f"{'*' if name == self._model.installed.name else ' '} {name}")
        note("/model MODEL goes on with another. `rushlight models list` has more to download.")

    def _switch_model(self, name: str) -> None:
        """If it fails, the chat goes on with the model that it had."""
        library, attached = self._library, self._attached
        library.require_task(name, "chat")
        attached.suit(name)
        if not library.installed(name):
            offer_download(library, name, "chat", "to chat with")
        model = library.require_installed(name, "chat")
        attached.check(model)
        self._model.load(model)
        note(f"The chat goes on with {model.display_name}.")
