"""A file that changes under a loaded model gives an error: never a crash, or wrong logits."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from rushlight.engine.pte.open_file import FileChanged
from rushlight.engine.runtime.program import load_program
from tests.engine import changing_file
from tests.support.architectures import build, write_checkpoint
from tests.support.tiny import EXPORTS, PROGRAMS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="an open file is locked there")

# So few that even a tiny model's tables stay mapped, as a real one's do.
PINNED_BYTES = 2048


def in_child(scenario, program, folder, pinned=PINNED_BYTES):
    command = [sys.executable, "-m", changing_file.__name__, scenario, program, folder, str(pinned)]
    return subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])


def assert_every_moment_is_safe(program, folder, moments, changed="model.pte", **options):
    child = in_child("every_moment", program, folder, **options)
    assert child.returncode == 0, child.stderr
    refusal = f"{changed} changed on disk while it was in use. Load the model again."
    assert json.loads(child.stdout) == {
        **{change.__name__: [refusal] * moments for change in changing_file.HARMFUL},
        **{change.__name__: [True] * moments for change in changing_file.HARMLESS},
    }


@pytest.mark.parametrize("name", ["llama", "lfm", "published-0.11"])
def test_a_text_model(name, tmp_path):
    assert_every_moment_is_safe(PROGRAMS / f"{name}.pte", tmp_path, moments=8)


def test_weights_beside_the_program(tmp_path):
    assert_every_moment_is_safe(EXPORTS / "split.pte", tmp_path, moments=8, changed="weights.ptd")


def test_a_model_with_encoders_and_constant_indices(tmp_path):
    assert_every_moment_is_safe(
        PROGRAMS / "stand-ins/gemma4-omni.pte", tmp_path, moments=10, pinned=1 << 20
    )


@pytest.mark.parametrize("precision", ["float32", "int4"])
def test_a_built_model_with_its_head(precision, tmp_path):
    program = build(write_checkpoint(tmp_path / "built", "llama"), precision)
    assert_every_moment_is_safe(program, tmp_path, moments=7)


def test_any_other_bus_error_is_still_fatal_and_reported(tmp_path):
    child = in_child("foreign_bus_error", PROGRAMS / "llama.pte", tmp_path)
    assert child.returncode == -signal.SIGBUS
    assert "Fatal Python error: Bus error" in child.stderr


def test_every_later_call_fails_until_the_model_is_loaded_again(tmp_path):
    path = Path(shutil.copy(PROGRAMS / "llama.pte", tmp_path))
    program, before = load_program(path), path.stat()
    os.utime(path, (1, 1))
    with pytest.raises(FileChanged):
        program.forward([5], 0)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(FileChanged):
        program.new_sequence().forward([5], 0)
    load_program(path).forward([5], 0)


def test_a_dropped_model_lets_go_of_its_file(tmp_path):
    path = build(write_checkpoint(tmp_path, "llama"))

    def is_open():
        return str(path) in [file.path for file in psutil.Process().open_files()]

    program = load_program(path)
    assert is_open()
    del program
    assert not is_open()
