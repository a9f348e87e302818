"""A command in a real pseudo-terminal, with pyte as the screen that the user would see."""

import os
import select
import subprocess
import sys
import time
from contextlib import suppress

import pyte

UP, LEFT, CTRL_C, CTRL_D = "\x1b[A", "\x1b[D", "\x03", "\x04"
# Runs its arguments as the leader of a session on this terminal, so that Ctrl+C is a signal. Tests
# that were started in the background ignore that signal, and would hand this down.
_LOGIN = (
    "import os, signal, sys; signal.signal(signal.SIGINT, signal.SIG_DFL);"
    "os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
)


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


class PseudoTerminal:
    def __init__(self, *command, columns=100, rows=50, kind="xterm-256color"):
        import termios

        self.descriptor, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (rows, columns))
        self.screen = pyte.Screen(columns, rows)
        self.screen.write_process_input = self.type
        self.received = b""
        self._stream = pyte.ByteStream(self.screen)
        self.process = subprocess.Popen(
            [sys.executable, "-S", "-c", _LOGIN, *map(str, command)],
            stdin=theirs,
            env=os.environ | {"TERM": kind},
        )
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.descriptor)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def type(self, keys):
        os.write(self.descriptor, keys.encode())

    def wait_until(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, self.text
            if select.select([self.descriptor], [], [], 0.05)[0]:
                with suppress(OSError):  # The command has ended.
                    self.received += (data := os.read(self.descriptor, 1 << 16))
                    self._stream.feed(data)

    def wait_for(self, words):
        self.wait_until(lambda: words in self.text)

    def wait_for_line(self, line=">"):
        """Until it is the last on the screen."""
        self.wait_until(lambda: self.text.rpartition("\n")[2] == line)

    def enter(self, keys):
        """Types at an empty prompt, presses Enter, and returns what is shown up to the next."""
        self.wait_for_line()
        before = self.text.removesuffix(">")
        self.type(keys + "\r")
        self.wait_until(lambda: self.text != before + ">" and self.text.endswith("\n>"))
        return self.text.removeprefix(before).removesuffix("\n>")

    def exit_status(self):
        self.wait_until(lambda: self.process.poll() is not None)
        return self.process.returncode
