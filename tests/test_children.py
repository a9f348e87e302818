"""Starting our own modules as child processes."""

import os
import signal
import subprocess
import sys

import pytest

from rushlight.children import describe_exit, start_module


def test_a_module_in_the_working_folder_does_not_stand_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rushlight.py").write_text("print('impostor')")
    with start_module("rushlight", "--version") as child:
        assert child.communicate()[0].startswith(b"rushlight ")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups to read")
def test_a_child_is_out_of_the_terminals_reach():
    with start_module("json.tool", stdin=subprocess.PIPE) as child:
        assert os.getpgid(child.pid) != os.getpgid(0)
        child.kill()


def test_an_exit_is_described_as_its_system_would():
    assert describe_exit(3) == "exit status 3"
    assert describe_exit(0xC0000005) == "exit status 0xc0000005"
    assert describe_exit(-signal.SIGABRT).startswith("Abort")
