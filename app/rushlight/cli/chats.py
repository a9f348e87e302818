"""`rushlight chats`: the window's history, from the command line."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import click

from rushlight.cli.terminal import printable
from rushlight.errors import Cancelled, RushlightError
from rushlight.history.opening import store_to_read, store_to_write
from rushlight.history.window_lock import has_window
from rushlight.history.work import ChatProgress, HistoryWork, chats_counted
from rushlight.paths import data_folder

_Result = TypeVar("_Result")

_LOG_EVERY_S = 2.0
# SQLite's lock has no queue: a window gets its turn only if it finds the lock free.
_PAUSE_FOR_WINDOW_S = 0.015


@click.group()
def chats() -> None:
    """List, import and export the window's chats."""


@chats.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def list_chats(as_json: bool) -> None:
    """List the chats: the pinned ones, then the latest first."""
    with store_to_read(data_folder()) as store:
        listed = store.chats()
        folders = dict(store.database.rows("SELECT id, name FROM folders"))
        counts = dict(store.database.rows("SELECT chat_id, count(*) FROM messages GROUP BY 1"))
    if as_json:
        entries = [
            {
                "id": chat.id,
                "title": chat.title,
                "folder": folders.get(chat.folder_id),
                "pinned": chat.pinned,
                "updated_at": datetime.fromtimestamp(chat.updated_at, UTC).isoformat(
                    "T", "seconds"
                ),
                "messages": counts.get(chat.id, 0),
            }
            for chat in listed
        ]
        click.echo(json.dumps(entries, indent=2))
        return
    if not listed:
        click.echo("There are no chats. `rushlight chats import FILE` brings some in.", err=True)
        return
    width = max(2, len(str(max(chat.id for chat in listed))))
    click.echo(f"{'ID':>{width}}  {'UPDATED':16}  MESSAGES  TITLE")
    for chat in listed:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(chat.updated_at))
        title = " / ".join(filter(None, (folders.get(chat.folder_id), chat.title)))
        line = f"{chat.id:>{width}}  {when}  {counts.get(chat.id, 0):8,}  {title}"
        click.echo(printable(line + " (pinned)" * chat.pinned))


@chats.command("import")
@click.argument(
    "paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
def import_files(paths: tuple[Path, ...]) -> None:
    """Import the chats of ChatGPT, Open WebUI, llama.cpp, LM Studio, Jan or Rushlight.

    FILE is JSON, a zip or a folder. What was imported before is not added again. The exit status is
    1 if any chat could not be imported.
    """
    from rushlight.documents.readers.reader import FileReader
    from rushlight.history.imports.importing import import_chats

    home = data_folder()
    with store_to_write(home) as store, FileReader() as reader, _progress("Importing") as show:
        pause = _PAUSE_FOR_WINDOW_S if has_window(home) else 0.0

        def in_turn(step: Callable[[], _Result]) -> _Result:
            time.sleep(pause)
            return step()

        work = HistoryWork(store, in_turn, on_progress=show)
        report = import_chats(work, paths, reader.attach_data)
    if report.has_failed:
        raise RushlightError("\n".join(report.listed_faults))
    click.echo(printable(report.summary))
    if report.omissions:
        click.echo(printable("\n  ".join(["Left out:", *report.omissions])))
    if report.faults:
        click.echo(printable("\n".join(report.listed_faults)), err=True)
        sys.exit(1)
    if report.stopped:
        raise Cancelled("Importing again adds the rest.")


@chats.command("export")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--markdown", is_flag=True, help="Write Markdown to read, which cannot be imported.")
def export_all(folder: Path, markdown: bool) -> None:
    """Write every chat to FOLDER, as JSON with its versions and attachments.

    No file there is replaced. `rushlight chats import FOLDER` reads them back.
    """
    from rushlight.history.exports.many import export_chats

    with store_to_read(data_folder()) as store, _progress("Exporting") as show:
        report = export_chats(HistoryWork(store, on_progress=show), folder, markdown=markdown)
    click.echo(printable(report.summary))
    if report.problems:
        click.echo(printable("\n".join(report.problems)), err=True)
        sys.exit(1)


@contextmanager
def _progress(doing: str) -> Iterator[Callable[[ChatProgress], None]]:
    """A bar on a terminal. A log gets a line now and then."""
    import rich.progress as columns
    from rich.console import Console

    bar = columns.Progress(
        columns.TextColumn(doing),
        columns.BarColumn(),
        columns.TextColumn("{task.description}"),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )
    task, logged = bar.add_task("", total=1), time.monotonic()

    def show(progress: ChatProgress) -> None:
        nonlocal logged
        figures = f"{progress.share:.0%}, {chats_counted(progress.chats)}"
        bar.update(task, completed=progress.share, description=figures)
        if bar.disable and time.monotonic() - logged >= _LOG_EVERY_S:
            click.echo(f"{doing}: {figures}", err=True)
            logged = time.monotonic()

    with bar:
        yield show
