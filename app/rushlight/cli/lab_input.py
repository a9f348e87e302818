"""What the lab's commands share: a record with its model, and a line of progress."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import TYPE_CHECKING

from rushlight.cli.models import pull_with_progress
from rushlight.cli.reply_output import cancel_on_interrupt, show_loading, show_status
from rushlight.cli.terminal import read_input
from rushlight.engine.task import Task
from rushlight.errors import RushlightError
from rushlight.lab.parity.record import MAX_RECORD_CHARACTERS, Record, read_record
from rushlight.models.library import InstalledModel, ModelLibrary
from rushlight.paths import data_folder

if TYPE_CHECKING:
    from rushlight.chat.session import Chat
    from rushlight.lab.replay import OnProgress


def load_record(path: str) -> Record:
    text = read_input("record", path, MAX_RECORD_CHARACTERS)
    return read_record(text, "The record" if path == "-" else path)


def model_for(
    chosen: str | None, record: Record | None, task: Task | None = "chat"
) -> InstalledModel:
    """A file is no reason to download anything, so a record's own model must be installed."""
    library = ModelLibrary(data_folder())
    if chosen:
        return pull_with_progress(library, chosen, task=task)
    if not record or not record.model:
        raise RushlightError("Name the model with -m.")
    if installed := library.installed(record.model):
        return installed
    raise RushlightError(
        f"The record's model, {record.model}, is not installed. `-m {record.model}` installs it."
    )


@contextmanager
def working() -> Iterator[tuple[Event, "OnProgress"]]:
    """A flag that Ctrl+C sets, and a place to report progress."""

    def show(stage: str, done: int, total: int) -> None:
        show_status(f"{stage}: {done:,} of {total:,}" if total > 1 else stage)

    try:
        with cancel_on_interrupt() as cancel:
            yield cancel, show
    finally:
        show_status("")


@contextmanager
def working_on(model: InstalledModel) -> Iterator[tuple["Chat", Event, "OnProgress"]]:
    """As `working`, with the model loaded."""
    from rushlight.service.service import Service

    with (
        working() as (cancel, on_progress),
        Service(on_loading=show_loading).use(model, cancel) as chat,
    ):
        yield chat, cancel, on_progress
