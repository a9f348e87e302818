"""Runs one of our modules in a process of its own, from an installation or a frozen application."""

import signal
import subprocess
import sys
from pathlib import Path
from typing import IO

FROZEN_FLAG = "--child"
"""A frozen application has no `python -m`. Its launcher takes this flag in that place."""

# Windows reports a crash as an exit status with the top bit set, which is known in hexadecimal.
_WINDOWS_CRASH = 0x80000000


def start_module(
    module: str,
    *arguments: Path,
    stdin: IO[bytes] | int = subprocess.DEVNULL,
    stderr: IO[bytes] | int = subprocess.PIPE,
) -> subprocess.Popen[bytes]:
    """Its standard output is a pipe. The caller must end it, for Ctrl+C does not reach it."""
    # -P: a module in the working folder must not stand in for one of ours.
    flags = [FROZEN_FLAG] if getattr(sys, "frozen", False) else ["-P", "-m"]
    return subprocess.Popen(
        [sys.executable, *flags, module, *arguments],
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=stderr,
        # Away from the terminal, or Ctrl+C would look like a crash. On Windows that takes a
        # hidden console, which also keeps a visible one from opening over the window.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def describe_exit(status: int) -> str:
    if status < 0:
        return signal.strsignal(-status) or f"signal {-status}"
    return f"exit status {status:#x}" if status & _WINDOWS_CRASH else f"exit status {status}"
