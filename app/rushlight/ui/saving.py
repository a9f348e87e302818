"""Asking where a document is or should go, and writing it off the GUI thread."""

from collections.abc import Iterable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSaveFile, QStandardPaths
from PySide6.QtWidgets import QFileDialog, QWidget

from rushlight.errors import RushlightError
from rushlight.history.exports.file_names import file_stem
from rushlight.ui.controls.notices import Notices
from rushlight.ui.workspace import Workspace


def _documents() -> Path:
    return Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation))


def ask_for_json(parent: QWidget, title: str) -> Path | None:
    kinds = "JSON (*.json);;All files (*)"
    path, _ = QFileDialog.getOpenFileName(parent, title, str(_documents()), kinds)
    return Path(path) if path else None


def ask_for_exports(parent: QWidget) -> list[Path]:
    kinds = "Exported chats (*.json *.jsonl *.zip);;All files (*)"
    start = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DownloadLocation)
    return list(map(Path, QFileDialog.getOpenFileNames(parent, "Import chats", start, kinds)[0]))


def ask_for_folder(parent: QWidget, title: str, start: Path | None = None) -> Path | None:
    path = QFileDialog.getExistingDirectory(parent, title, str(start or _documents()))
    return Path(path) if path else None


def ask_where(parent: QWidget, kind: str, name: str, extension: str) -> str:
    """The chosen path, or nothing."""
    suggested = _documents() / f"{file_stem(name)}.{extension}"
    return QFileDialog.getSaveFileName(
        parent, f"Export as {kind}", str(suggested), f"{kind} (*.{extension})"
    )[0]


def save(workspace: Workspace, notices: Notices, path: str, pieces: Iterable[bytes]) -> None:
    """`pieces` is read on another thread. The window does not close before it is written."""

    def report(outcome: Future[None]) -> None:
        with notices.reporting():
            outcome.result()
            notices.post("action", f"Exported to {path}.", error=False, seconds=6)

    notices.post("action", f"Exporting to {path}…", error=False)
    workspace.background.run(partial(_write, path, pieces), report)


def _write(path: str, pieces: Iterable[bytes]) -> None:
    """A write that fails leaves any earlier file of that name as it was."""
    file = QSaveFile(path)
    opened = file.open(QSaveFile.OpenModeFlag.WriteOnly)
    if not (opened and all(file.write(each) == len(each) for each in pieces) and file.commit()):
        raise RushlightError(f"Cannot write {path}: {file.errorString()}.")
