"""Rushlight as its users get it: from `dist/` or from git, and away from the checkout."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from rushlight.diagnostics.desktop import QT_LIBRARIES, X11_LIBRARIES
from tests.packages.installation import ROOT, Installation, built

PYTHON = os.environ.get("RUSHLIGHT_TEST_PYTHON", sys.executable)
SOURCES = {
    "wheel": lambda: built("*.whl"),
    "sdist": lambda: built("*.tar.gz"),
    "git": lambda: f"git+{ROOT.as_uri()}",
}


@pytest.fixture(scope="session")
def display():
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1280x800x24"],
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.fixture(scope="session")
def application(tmp_path_factory):
    """The unpacked archive. The space in its path is on purpose."""
    folder = tmp_path_factory.mktemp("my programs")
    with tarfile.open(built("*.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return next(folder.iterdir())


@pytest.fixture(scope="session")
def bare_system():
    """The least of Debian 12, with a font and what `rushlight doctor` asks for. Kept in build/."""
    root = ROOT / "build" / "bare-system"
    if not (root / "ready").exists():
        wanted = {debian for debian, _ in (QT_LIBRARIES | X11_LIBRARIES).values()}
        wanted |= {"ca-certificates", "fonts-dejavu-core"}
        shutil.rmtree(root, ignore_errors=True)
        include = f"--include={','.join(wanted)}"
        subprocess.run(["debootstrap", "--variant=minbase", include, "bookworm", root], check=True)
        (root / "ready").touch()
    assert not [*root.glob("usr/bin/python*"), *root.glob("usr/lib/**/libpython*")]
    assert not [*root.glob("usr/bin/*cc"), *root.glob("usr/bin/*g++*")]
    return root


@pytest.fixture
def frozen(application, request, tmp_path_factory, tmp_path, home):
    """Inside the bare system, which sees nothing else but the tests' own folders and the screen."""
    if os.geteuid() or not all(map(shutil.which, ("debootstrap", "bwrap"))):
        pytest.skip("A bare system needs root, debootstrap and bubblewrap.")
    shared = tmp_path_factory.getbasetemp()
    sandbox = [
        *("bwrap", "--die-with-parent", "--ro-bind", request.getfixturevalue("bare_system"), "/"),
        *("--proc", "/proc", "--dev", "/dev", "--ro-bind", "/sys", "/sys", "--tmpfs", "/tmp"),
        *("--bind", shared, shared, "--bind-try", "/tmp/.X11-unix", "/tmp/.X11-unix"),
    ]
    return Installation([*sandbox, application / "rushlight"], tmp_path, home)


@pytest.fixture(params=[f"{tool}-{source}" for source in SOURCES for tool in ("pip", "uv")])
def installed(request, tmp_path, home):
    tool, source = request.param.split("-")
    folder = tmp_path / "installed"
    if tool == "pip":
        subprocess.run([PYTHON, "-m", "venv", folder], check=True)
        command = [folder / "bin" / "pip", "install", "--quiet", "--no-compile"]
    else:
        uv = shutil.which("uv") or Path(sys.executable).with_name("uv")
        command = [uv, "tool", "install", "--quiet", "--python", PYTHON]
    places = {"UV_TOOL_DIR": str(folder), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    subprocess.run([*command, SOURCES[source]()], cwd=tmp_path, env=os.environ | places, check=True)
    yield Installation([folder / "bin" / "rushlight"], tmp_path, home)
    shutil.rmtree(folder)
