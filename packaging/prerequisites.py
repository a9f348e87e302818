"""Names what to install before Rushlight can be built. Runs on any Python 3."""

import importlib.util
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path


def problems(compiler: str) -> "list[str]":
    if not (3, 11) <= sys.version_info[:2] <= (3, 14):
        found = sysconfig.get_python_version()
        return [f"Python 3.11 to 3.14, not {found}. Choose one with `make PYTHON=python3.12`."]
    missing = []
    if not shutil.which(shlex.split(compiler)[0]):
        missing.append(
            "a C++20 compiler: `sudo apt install g++` (Fedora: `sudo dnf install gcc-c++`; "
            "macOS: `xcode-select --install`)."
        )
    if not importlib.util.find_spec("ensurepip"):
        missing.append("Python's venv module: `sudo apt install python3-venv`.")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        missing.append(
            "Python's headers: `sudo apt install python3-dev` "
            "(Fedora: `sudo dnf install python3-devel`)."
        )
    return missing


if __name__ == "__main__":
    sys.exit("\n".join(f"Rushlight needs {need}" for need in problems(sys.argv[1])) or None)
