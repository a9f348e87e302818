"""This installation and this machine, in a few lines to paste into a bug report."""

import importlib
import os
import platform
import shutil
import sqlite3
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path

import psutil

from rushlight import __version__
from rushlight.convert.recipe import RECIPE
from rushlight.diagnostics import desktop, logs
from rushlight.diagnostics.cpu_features import describe_cpu_features
from rushlight.diagnostics.gpu import describe_gpu, describe_gpu_checks
from rushlight.engine import load_native
from rushlight.errors import RushlightError
from rushlight.models.library import ModelLibrary

LIBRARIES = (
    "PySide6-Essentials",
    "numpy",
    "tokenizers",
    "llguidance",
    "huggingface_hub",
    "flatbuffers",
    "threadpoolctl",
)


def report(home: Path, *, waits: bool = True) -> str:
    """Writes nothing and uses no network. What is broken gets a line like the rest.

    Only if it `waits` does it ask a child process for the GPU.
    """
    library = ModelLibrary(home)
    topics: dict[str, Callable[[], str]] = {
        "Rushlight": lambda: __version__,
        "Python": platform.python_version,
        "System": platform.platform,
        **{name: partial(metadata.version, name) for name in LIBRARIES},
        "SQLite": lambda: sqlite3.sqlite_version,
        "CPU features": describe_cpu_features,
        "Vector path": _vector_path,
        "Threads": _threads,
        "GPU": partial(describe_gpu, waits=waits),
        "GPU checks": lambda: describe_gpu_checks(library),
        "Builder": _builder,
        "Memory": _memory,
        "Data folder": lambda: _folder(home),
        "Models folder": lambda: _folder(library.folder),
        "Logs folder": lambda: _shortened(home / logs.FOLDER_NAME),
        "Models": lambda: _models(library),
        "Display": lambda: "found" if desktop.has_display() else "none",
        "System libraries": _system_libraries,
    }
    return "\n".join(f"{topic}: {_finding(find)}" for topic, find in topics.items())


def _finding(find: Callable[[], str]) -> str:
    try:
        return find()
    except (RushlightError, ImportError, OSError) as error:
        return f"PROBLEM. {error}"


def _vector_path() -> str:
    from rushlight.engine import _native

    offered = _native.vector_paths()
    chosen = os.environ.get("RUSHLIGHT_VECTOR_PATH") or offered[0]
    if chosen not in offered:
        raise RushlightError(f"RUSHLIGHT_VECTOR_PATH is {chosen!r}, which this CPU cannot run.")
    return f"{chosen} (of {', '.join(offered)})"


def _threads() -> str:
    from rushlight.engine.cores import thread_count

    return f"{thread_count()} (of {os.cpu_count()} logical cores)"


def _builder() -> str:
    # These are generated with the native code, so a broken build can lack them.
    for name in ("_program", "_xnnpack"):
        importlib.import_module(f"rushlight.convert.pte.{name}")
    return f"recipe {RECIPE}"


def _memory() -> str:
    memory = psutil.virtual_memory()
    return f"{memory.available / 1e9:.1f} GB available of {memory.total / 1e9:.1f} GB"


def _folder(path: Path) -> str:
    # One that is not there yet will be made in the nearest that is.
    nearest = next((each for each in (path, *path.parents) if each.exists()), path)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise RushlightError(f"{_shortened(path)} cannot be written to.")
    return f"{_shortened(path)} ({shutil.disk_usage(nearest).free / 1e9:.1f} GB free)"


def _shortened(path: Path) -> str:
    """Without the user's name."""
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)


def _models(library: ModelLibrary) -> str:
    variants = (variant for entry in library.entries() for variant in entry.variants)
    present = (each for each in variants if each.installed or each.damage)
    names = (f"{each.name} (damaged)" if each.damage else each.name for each in present)
    return ", ".join(names) or "none"


def _system_libraries() -> str:
    if platform.system() == "Windows":
        load_native()
    elif platform.system() == "Linux":
        desktop.require_qt_libraries()
    else:
        return "not checked"
    return "none missing"
