"""What goes into the frozen application, beyond or short of what PyInstaller finds."""

import os
import platform
import re
import sys
import sysconfig
from collections.abc import Iterator
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

Entry = tuple[str, str, str]
"""As PyInstaller lists a file: its place in the bundle, its source and its kind."""

EXCLUDED_MODULES = [
    # Other packages import these where they find them.
    *("executorch", "torch", "transformers"),
    # Other packages reach for these on paths that we never take.
    *("fsspec", "hf_xet", "pip", "pkg_resources", "setuptools", "numpy.f2py", "numpy.testing"),
    *("PIL._imagingft", "PIL._imagingtk", "PIL.ImageQt", "PySide6.QtDBus"),
    *("lxml.isoschematron", "lxml.objectify"),
    # Tools for developing Python, and bindings to libraries that are large or under the GPL.
    *("antigravity", "distutils", "ensurepip", "idlelib", "lib2to3", "pydoc_data", "this", "venv"),
    *("curses", "_curses", "_curses_panel", "_dbm", "_gdbm", "nis", "_msi", "msilib"),
    *("tkinter", "_tkinter", "turtle", "turtledemo"),
]

# The application for Linux runs on the CPU: CUDA's libraries are several times its size.
if platform.system() != "Darwin":
    EXCLUDED_MODULES.append("mlx")

_QT_LIBRARIES = "Core|DBus|Gui|Network|Svg|WaylandClient|Widgets|XcbQpa"
_QT_PLUGINS = (
    r"platforms/(lib)?q(cocoa|offscreen|wayland|windows|xcb)\.|imageformats/(lib)?q(jpeg|svg)\."
    r"|iconengines/|platformthemes/|styles/|platforminputcontexts/lib(compose|ibus)"
    r"|wayland-decoration-client/|wayland-shell-integration/libxdg"
)
_UNUSED = re.compile(
    rf"PySide6/(Qt/)?(translations/|plugins/(?!{_QT_PLUGINS})|opengl32sw)"
    rf"|(^|/)(lib)?Qt6?(?!({_QT_LIBRARIES})\b)[A-Z]\w*(\.so|\.dll|\.framework|$)"
    r"|^(api-ms-win-|ucrtbase)|^av/.*\.(pxd|pyi|pyx)$|^lxml/(includes|isoschematron)/"
)
# Other libraries are left to the system: its drivers and themes load into our process, and
# need its own versions. These are the ones that a desktop may lack, or know by another name.
_CARRIED_SYSTEM_LIBRARIES = re.compile(
    r"lib(python3|sqlite3|bz2|mpdec|xcb-(cursor|icccm|image|keysyms|render-util|util)\.)"
)
_THREADS_DLL = "vcruntime140_threads.dll"


def standard_library() -> Iterator[str]:
    """All of it, since the user's own tools may import any part."""
    folder = Path(sysconfig.get_path("stdlib"))
    for name in sorted(sys.stdlib_module_names - set(EXCLUDED_MODULES)):
        if find_spec(name):
            yield name
        for file in (folder / name).rglob("[!_]*.py"):
            parts = file.relative_to(folder).with_suffix("").parts
            if not {"test", "tests"} & set(parts):
                yield ".".join(parts)


def threads_runtime() -> list[tuple[str, str]]:
    """On Windows, the part of Microsoft's runtime that PyInstaller leaves to the system.

    ExecuTorch's thread pool imports it. It comes from Visual Studio's redistributable files.
    """
    if platform.system() != "Windows":
        return []
    folder = os.environ.get("VCTOOLSREDISTDIR")
    found = folder and max(Path(folder).glob(f"x64/Microsoft.VC*.CRT/{_THREADS_DLL}"), default=None)
    if not found:
        raise SystemExit(f"VCToolsRedistDir has no {_THREADS_DLL}. Use a recent Visual Studio.")
    return [(str(found), "rushlight/engine")]


def mlx_kernels() -> list[tuple[str, str]]:
    """On macOS, MLX's compiled Metal kernels. It looks for them beside its library."""
    if platform.system() != "Darwin":
        return []
    files = metadata.files("mlx-metal") or ()
    found = [(str(f.locate()), str(f.parent)) for f in files if f.suffix == ".metallib"]
    if not found:
        raise SystemExit("mlx-metal has no .metallib, so the GPU would not work.")
    return found


def trimmed(entries: list[Entry]) -> list[Entry]:
    return [
        (place, source, kind)
        for place, source, kind in entries
        if not _UNUSED.search(Path(place).as_posix()) and not _is_left_to_the_system(place, source)
    ]


def _is_left_to_the_system(place: str, source: str) -> bool:
    in_system = re.match(r"(/usr)?/lib(64)?/([\w-]+-linux-gnu/)?lib[^/]+$", source)
    return bool(in_system) and not _CARRIED_SYSTEM_LIBRARIES.match(place)
