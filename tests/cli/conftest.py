import subprocess
import sys

import pytest


@pytest.fixture
def rushlight():
    """Runs the command as a process of its own, so that an abort would show."""

    def run(*arguments, stdin=""):
        command = [sys.executable, "-m", "rushlight", *map(str, arguments)]
        return subprocess.run(
            command, input=stdin, capture_output=True, encoding="utf-8", check=False
        )

    return run
