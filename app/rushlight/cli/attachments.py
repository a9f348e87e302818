"""The files and folders that `rushlight chat` sends with a message."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from rushlight.cli.download_offer import offer_download
from rushlight.cli.reply_output import cancel_on_interrupt, note, show_progress, show_status
from rushlight.cli.sampling_flags import Command
from rushlight.cli.terminal import printable
from rushlight.documents.readers.reader import FileReader
from rushlight.engine.task import Task
from rushlight.errors import RushlightError
from rushlight.media.attach import EncodingNeeded, read_file, read_stream
from rushlight.media.attachment import Attachment, ChosenWay
from rushlight.models.catalogue.entries import Entry
from rushlight.models.library import USUAL_MODELS, InstalledModel, ModelLibrary
from rushlight.service.documents import DocumentService

_INPUT_NAME = "stdin"
_FLAGS = (
    # One option with three names, so that files keep the order in which they were given.
    click.option(
        "--image",
        "--audio",
        "--attach",
        "attached",
        multiple=True,
        metavar="PATH",
        type=click.Path(allow_dash=True),
        help="A document, picture or recording, known by its content, or a folder to search. "
        "- is standard input. May be repeated.",
    ),
    click.option("--encoding", metavar="NAME", help="Of text files that are not UTF-8 or UTF-16."),
    click.option(
        "--read",
        type=click.Choice(["whole", "search"]),
        help="How the model gets documents. Default: whole if that is quick enough.",
    ),
    click.option(
        "--transcribe", is_flag=True, help="Give a recording as text even to a model that hears."
    ),
    click.option(
        "--show-text", is_flag=True, help="Print the text of the attached files, and ask nothing."
    ),
)


def attachment_flags(command: Command) -> Command:
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command


class AttachedFiles:
    """`items` go with the next message, and `folders` with every one."""

    def __init__(
        self, flags: dict[str, Any], library: ModelLibrary, documents: DocumentService
    ) -> None:
        self._library, self._documents = library, documents
        self._encoding, self._as_text = flags.pop("encoding"), flags.pop("transcribe")
        self._way: ChosenWay = flags.pop("read") or "auto"
        self._offered_embedder = False
        self.items: list[Attachment] = []
        self.folders: list[Path] = []
        for path in flags.pop("attached"):
            # Compared as text, since ./- names a file.
            if path == "-":
                self._read_input()
            else:
                self._read(Path(path))

    def add(self, path: Path, model: InstalledModel) -> None:
        """If the model cannot take it, nothing is added."""
        before = list(self.items)
        try:
            self._read(path)
            self.suit(model.name)
            self.check(model)
        except BaseException:  # Ctrl+C too, after which the conversation goes on.
            self.items = before
            raise
        if path.is_dir():
            note(f"{path} is searched for each message from now on.")
        else:
            note(f"{self.items[-1].name} goes with your next message.")

    def clear(self) -> None:
        self.items, self.folders = [], []

    def suit(self, model_name: str) -> None:
        """Goes by the registry for a model that is not installed, so none is fetched in vain."""
        if not self.items:
            return
        entry = require_sight(self._library, model_name, self.items)
        if self._as_text or "audio" not in entry.modalities:
            for item in self._transcribe():
                note(item.quoted().rstrip())

    def check(self, model: InstalledModel) -> None:
        """Refuses by name what the model has no room for."""
        searched = bool(self.folders)
        if self.items:
            from rushlight.models.input_limits import InputLimits

            limits = InputLimits(model)
            for item in self.items:
                if item.is_text:
                    searched |= self._documents.estimate(model, limits, item).way == "search"
                else:
                    limits.cost(item)
        if searched:
            self.offer_embedder()

    def offer_embedder(self) -> None:
        """Once, and only if there is none."""
        if self._offered_embedder or self._documents.embedder():
            return
        self._offered_embedder = True
        if not self._offer("embedding", "to search by meaning as well as by words"):
            pull = f"rushlight models pull {USUAL_MODELS['embedding']}"
            note(f"Search is by words alone. `{pull}` adds search by meaning.")

    def print_texts(self) -> None:
        """Each as the model gets it whole."""
        if self.folders or not self.items or any(item.kind == "image" for item in self.items):
            raise RushlightError("--show-text needs --attach with documents or recordings.")
        self._transcribe()
        text = "".join(item.quoted() for item in self.items).rstrip()
        click.echo(printable(text) if sys.stdout.isatty() else text, color=True)

    def _read(self, path: Path) -> None:
        if path.is_dir():
            if self._way == "whole":
                raise RushlightError(f"{path} is a folder, which can only be searched.")
            self.folders = [*dict.fromkeys([*self.folders, path.resolve()])]
            return
        self._attach(*read_file(path))

    def _read_input(self) -> None:
        if sys.stdin.isatty():
            end = "Ctrl+Z and Enter" if sys.platform == "win32" else "Ctrl+D"
            note(f"Type or paste the text to attach, and end it with {end}.")
        self._attach(read_stream(sys.stdin.buffer, _INPUT_NAME), _INPUT_NAME)

    def _attach(self, data: bytes, name: str) -> None:
        def show(done: int, total: int) -> None:
            show_status(f"Opening {name}: {done:,} of {total:,}")

        try:
            with cancel_on_interrupt() as cancel, FileReader() as reader:
                item = reader.attach_data(data, name, self._encoding, cancel, show)
        except EncodingNeeded as error:
            raise RushlightError(f"{error} The option for that is --encoding.") from error
        finally:
            show_status("")
        if item.note:
            note(item.note)
        self.items.append(replace(item, way=self._way))

    def _transcribe(self) -> list[Attachment]:
        """Returns the clips that now have a transcript."""
        done = []
        for place, item in enumerate(self.items):
            if item.kind != "audio" or item.is_text:
                continue
            if not self._library.installed_for("transcription"):
                self._offer("transcription", f"to transcribe {item.name}")
            try:
                with cancel_on_interrupt() as cancel:
                    self.items[place] = self._documents.transcribe(
                        item, cancel, None, show_progress
                    )
            finally:
                show_status("")
            done.append(self.items[place])
        return done

    def _offer(self, task: Task, purpose: str) -> bool:
        return offer_download(self._library, USUAL_MODELS[task], task, purpose)


def dropped_path(text: str) -> Path:
    """A file that is dropped on a terminal arrives in quotes, or with its spaces escaped."""
    if not (name := text.strip().strip("'\"").replace("\\ ", " ")):
        raise RushlightError("Name a file: /attach FILE.")
    return Path.home() / name[2:] if name.startswith("~/") else Path(name)


def require_sight(library: ModelLibrary, name: str, items: Sequence[Attachment]) -> Entry:
    """The model's entry, unless it cannot take a picture among `items`."""
    model_id = library.full_name(name).partition(":")[0]
    entry = next(entry for entry in library.entries() if entry.id == model_id)
    for item in items:
        if item.kind == "image" and item.kind not in entry.modalities:
            from rushlight.models.input_limits import model_that_takes

            other = model_that_takes(library, item.kind)
            raise RushlightError(
                f"{entry.display_name} cannot take {item.plural}, such as {item.name}."
                + (f" Try `-m {other[1].name}`." if other else "")
            )
    return entry
