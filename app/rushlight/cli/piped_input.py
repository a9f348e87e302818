"""Standard input, where `chat` may find a document, a prompt, or lines meant for another."""

import os
import select
import stat
import sys
from collections.abc import Sequence

from rushlight.cli.reply_output import note
from rushlight.errors import RushlightError


def require_one_reader(readers: Sequence[str]) -> None:
    """`readers` names each argument that was given as `-`."""
    if len(readers) > 1:
        raise RushlightError(
            f"Standard input can be read only once, not for both {readers[0]} and {readers[1]}."
        )


def mention_unread_input() -> None:
    """It stays unread: in a `while read` loop, the rest of it belongs to the loop."""
    if _may_hold_input():
        note("Standard input was not read. To send it with the prompt, add `--attach -`.")


def return_to_keyboard() -> None:
    """Makes the user's terminal standard input, for a conversation about what a pipe brought."""
    try:
        keyboard = os.open("CONIN$" if sys.platform == "win32" else "/dev/tty", os.O_RDWR)
    except OSError:
        raise RushlightError(
            "With `--attach -` and no terminal, give the question as an argument."
        ) from None
    os.dup2(keyboard, 0)
    os.close(keyboard)
    sys.stdin = open(0, encoding=sys.stdin.encoding, closefd=False)  # noqa: SIM115


def _may_hold_input() -> bool:
    try:
        descriptor = sys.stdin.fileno()
        status = os.fstat(descriptor)
        if stat.S_ISREG(status.st_mode):
            return os.lseek(descriptor, 0, os.SEEK_CUR) < status.st_size
        is_pipe = stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode)
        return is_pipe and not _has_ended(descriptor)
    except OSError:
        return False


def _has_ended(pipe: int) -> bool:
    """False for one whose writer has merely written nothing yet."""
    if sys.platform == "win32":
        return False
    import fcntl
    import termios

    is_ready = bool(select.select([pipe], [], [], 0)[0])
    return is_ready and not any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))
