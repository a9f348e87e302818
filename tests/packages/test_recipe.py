"""The parts of the frozen application's recipe that can be tried without freezing."""

import os
import runpy
import subprocess
import sys
from pathlib import PurePosixPath

import pytest

from rushlight.children import FROZEN_FLAG
from tests.packages.installation import ROOT

RECIPE = ROOT / "packaging" / "app"


def launch(*arguments, **environment):
    command = [sys.executable, RECIPE / "launcher.py", *arguments]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def test_the_launcher_runs_the_command_or_a_child(tmp_path):
    assert launch("--version").startswith("rushlight ")
    (tmp_path / "child.py").write_text("import sys; print(__name__, *sys.argv[1:])")
    assert launch(FROZEN_FLAG, "child", "one", PYTHONPATH=str(tmp_path)) == "__main__ one\n"


@pytest.mark.parametrize(
    ("place", "kept"),
    [
        ("PySide6/Qt6Core.dll", True),
        ("PySide6/QtCore.pyd", True),
        ("PySide6/plugins/platforms/qwindows.dll", True),
        ("PySide6/plugins/styles/qmodernwindowsstyle.dll", True),
        ("PySide6/Qt6Quick.dll", False),
        ("PySide6/opengl32sw.dll", False),
        ("PySide6/Qt/lib/QtGui.framework/Versions/A/QtGui", True),
        ("PySide6/Qt/plugins/platforms/libqcocoa.dylib", True),
        ("PySide6/Qt/lib/QtQml.framework/Versions/A/Resources/Info.plist", False),
        ("QtQml", False),
        ("PySide6/Qt/lib/libQt6XcbQpa.so.6", True),
        ("PySide6/Qt/plugins/platforms/libqvnc.so", False),
        ("PySide6/Qt/translations/qtbase_de.qm", False),
    ],
)
def test_each_system_keeps_the_parts_of_qt_that_it_needs(place, kept):
    trimmed = runpy.run_path(RECIPE / "contents.py")["trimmed"]
    assert bool(trimmed([(place, f"/site-packages/{place}", "BINARY")])) == kept


def test_the_windows_application_carries_the_threads_runtime(tmp_path, monkeypatch):
    threads_runtime = runpy.run_path(RECIPE / "contents.py")["threads_runtime"]
    monkeypatch.setattr("platform.system", lambda: "Linux")
    assert threads_runtime() == []
    monkeypatch.setattr("platform.system", lambda: "Windows")
    monkeypatch.setenv("VCTOOLSREDISTDIR", str(tmp_path))
    with pytest.raises(SystemExit, match="recent Visual Studio"):
        threads_runtime()
    for machine in ("x86", "x64"):
        (folder := tmp_path / machine / "Microsoft.VC143.CRT").mkdir(parents=True)
        (folder / "vcruntime140_threads.dll").touch()
    assert threads_runtime() == [(str(folder / "vcruntime140_threads.dll"), "rushlight/engine")]


def test_only_the_macos_application_carries_mlx_and_its_kernels(monkeypatch):
    class Installed(PurePosixPath):
        def locate(self):
            return f"/site-packages/{self}"

    def contents(system):
        monkeypatch.setattr("platform.system", lambda: system)
        return runpy.run_path(RECIPE / "contents.py")

    files = [Installed("mlx/lib/libmlx.dylib"), Installed("mlx/lib/mlx.metallib")]
    monkeypatch.setattr("importlib.metadata.files", lambda name: files)
    linux = contents("Linux")
    assert "mlx" in linux["EXCLUDED_MODULES"] and linux["mlx_kernels"]() == []
    macos = contents("Darwin")
    assert "mlx" not in macos["EXCLUDED_MODULES"]
    assert macos["mlx_kernels"]() == [("/site-packages/mlx/lib/mlx.metallib", "mlx/lib")]
