import sys

import pytest

from rushlight.cli.main import main
from rushlight.models.store.records import ImportRequest
from tests.models.shelf import hub, library, program  # noqa: F401
from tests.support.tiny import write_model


@pytest.fixture
def add_model(library, tmp_path):  # noqa: F811
    """Imports a tiny real program, and returns the path of the library's copy."""

    def add(name, kind="llama"):
        source = write_model(tmp_path / "sources" / name, kind)
        return library.import_model(ImportRequest(str(source), name)).files.program

    return add


@pytest.fixture
def write_suite(tmp_path):
    def write(*checks):
        path = tmp_path / "suite.toml"
        path.write_text("\n[[checks]]\n".join(["format = 1", *checks]), encoding="utf-8")
        return path

    return write


@pytest.fixture
def sweep(monkeypatch, capsys, tmp_path):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rushlight", "sweep", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return run
