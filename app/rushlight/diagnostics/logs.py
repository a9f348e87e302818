"""Rotating logs and crash dumps, for the processes that run for long."""

import faulthandler
import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Literal

from rushlight import __version__

FOLDER_NAME = "logs"
MAX_LOG_BYTES = 1_000_000
_OLDER_LOGS = 2


def start_logs(home: Path, front: Literal["window", "serve"]) -> None:
    """Each front has its own file, since two processes cannot rotate one."""
    folder, root = home / FOLDER_NAME, logging.getLogger()
    with suppress(OSError):  # A folder that cannot be written must not keep anything from starting.
        folder.mkdir(parents=True, exist_ok=True)
        file = RotatingFileHandler(
            folder / f"{front}.log", "a", MAX_LOG_BYTES, _OLDER_LOGS, "utf-8"
        )
        file.setFormatter(_WithoutChatText())
        root.addHandler(file)
        if sys.stderr and logging.lastResort:
            root.addHandler(logging.lastResort)  # Warnings still reach the terminal, in full.
        # Never closed: it must be there when the process dies.
        faulthandler.enable(
            os.open(folder / "crashes.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        )
    logging.getLogger("rushlight").setLevel(logging.INFO)
    logging.getLogger(__name__).info("Started Rushlight %s", __version__)


class _WithoutChatText(logging.Formatter):
    """An exception's message may quote a chat, and so may a library's. Only their places stay."""

    def format(self, record: logging.LogRecord) -> str:
        ours = record.name.startswith("rushlight.")
        text = record.getMessage() if ours else f"from {record.filename}, line {record.lineno}"
        head = f"{self.formatTime(record)} {record.levelname} {record.name}: {text}\n"
        return "".join([head, *_places(record.exc_info[1] if record.exc_info else None)]).rstrip()


def _places(error: BaseException | None) -> Iterator[str]:
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        yield f"{'After' if seen else 'Raised'} {type(error).__qualname__}\n"
        yield from traceback.format_tb(error.__traceback__)
        seen.add(id(error))
        error = error.__cause__ or error.__context__
