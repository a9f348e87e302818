"""The lock that a window holds on its data folder."""

import os
import sys
from pathlib import Path


def has_window(home: Path) -> bool:
    try:
        os.close(lock_folder(home))
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def lock_folder(folder: Path) -> int:
    """The descriptor that holds the lock. Raises `BlockingIOError` if another has it."""
    if sys.platform == "win32":
        import msvcrt

        # Windows cannot lock a folder.
        descriptor = os.open(folder / "window.lock", os.O_RDWR | os.O_CREAT)
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except OSError as error:
            os.close(descriptor)
            raise BlockingIOError from error
    else:
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(descriptor)
            raise
    return descriptor
