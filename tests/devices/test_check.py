"""`auto` takes the GPU only after a child process has found it right and faster."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

from rushlight.engine.devices import backend, check, verdicts
from rushlight.engine.devices.verdicts import Verdict, verdict_on
from rushlight.engine.devices.workloads import Measurement
from rushlight.engine.files import ModelFiles
from rushlight.engine.model import LanguageModel
from rushlight.engine.runtime.gpu.failures import GpuFailure, Untranslatable
from tests.support.tiny import write_model


@pytest.fixture
def files(tmp_path):
    return ModelFiles(write_model(tmp_path / "model"), tmp_path / "model")


@pytest.fixture
def children(monkeypatch):
    """The arguments of each child that was started."""
    started, start = [], verdicts.start_module
    monkeypatch.setattr(verdicts, "start_module", lambda *a: started.append(a) or start(*a))
    return started


@pytest.fixture
def broken_mlx(emulated, tmp_path, monkeypatch):
    """Has child processes run this code when they import MLX."""

    def install(code):
        (package := tmp_path / "broken" / "mlx").mkdir(parents=True)
        (package / "__init__.py").write_text(code)
        monkeypatch.setenv("PYTHONPATH", str(package.parent))

    return install


def test_a_real_check_is_run_once_and_decides_the_device(emulated, files, children):
    placement = LanguageModel.load(files, device="auto").placement
    verdict = verdict_on(files)
    assert len(children) == 1
    # Which is faster depends on the machine. That they agree does not.
    assert not verdict.is_fault and "times the CPU's speed" in verdict.finding
    assert placement.usual.device == ("gpu" if verdict.passed else "cpu")


def test_a_verdict_lasts_until_a_version_or_the_file_changes(emulated, files, monkeypatch, home):
    asked = []
    monkeypatch.setattr(verdicts, "_ask_child", lambda *a: asked.append(a) or Verdict(True, "Yes."))
    changes = [
        lambda: None,
        lambda: monkeypatch.setattr(verdicts, "__version__", "99"),
        lambda: monkeypatch.setattr(verdicts, "mlx_versions", lambda: "mlx 99"),
        lambda: monkeypatch.setattr("platform.platform", lambda: "macOS-99"),
        lambda: monkeypatch.setattr(
            verdicts, "_NVIDIA_VERSION", files.program.with_name("tokenizer.json")
        ),
        lambda: os.utime(files.program, (1, 1)),
        lambda: next((home / verdicts.FOLDER_NAME).iterdir()).write_bytes(b'{"machine": \xff'),
    ]
    for count, change in enumerate(changes, 1):
        change()
        assert verdict_on(files) == verdict_on(files) == Verdict(True, "Yes.")
        assert len(asked) == count


@pytest.mark.parametrize(
    ("code", "words", "checks"),
    [
        ("raise ImportError('libcuda.so.1: cannot open')", "driver installed.*libcuda", 1),
        ("import os; os.abort()", "crashed", 1),
        ("raise RuntimeError('cudaMalloc failed: out of memory')", "out of memory", 2),
    ],
)
def test_a_broken_driver_leaves_the_cpu(broken_mlx, files, children, caplog, code, words, checks):
    broken_mlx(code)
    for _ in range(2):
        placement = LanguageModel.load(files, device="auto").placement
        assert placement.usual.device == "cpu"
        assert re.search(words, placement.why_cpu)
    assert len(children) == checks
    assert [r.message for r in caplog.records] == [f"Using the CPU. {placement.why_cpu}"] * 2


def test_a_check_that_hangs_is_ended(broken_mlx, files, monkeypatch):
    broken_mlx("import time; time.sleep(600)")
    monkeypatch.setattr(verdicts, "_PATIENCE_S", 0.2)
    assert "did not end" in LanguageModel.load(files, device="auto").placement.why_cpu


def test_only_a_gpu_that_is_right_and_faster_passes():
    dice = np.random.default_rng(0)
    logits, vector = 4 * dice.normal(size=(16, 300)), dice.normal(size=64)
    near = logits + 0.1 * dice.normal(size=logits.shape)

    def verdict(seconds=1.0, found=near, rows=vector):
        return check.judge(
            Measurement(2, [logits], [vector]), Measurement(seconds, [found], [rows])
        )

    assert verdict() == Verdict(True, "The GPU agrees with the CPU, at 2 times the CPU's speed.")
    assert (verdict(2.0).passed, verdict(2.0).is_fault) == (False, False)
    for wrong in (logits[::-1], logits * np.nan, logits * np.inf, 0 * logits):
        assert "KL divergence" in verdict(found=wrong).finding
    for wrong in (vector[::-1], vector * np.nan, 0 * vector):
        assert "cosine" in verdict(rows=wrong).finding


def test_the_check_notices_a_wrong_kernel(gpu, files):
    assert not check.check(files.program, files.tokenizer_folder).is_fault
    gpu.fail(spoil=lambda logits: 10 * logits[:, ::-1])
    assert "results differ" in check.check(files.program, files.tokenizer_folder).finding


def test_a_fault_in_the_tokenizer_is_not_held_against_the_gpu(emulated, files):
    (files.tokenizer_folder / "tokenizer.json").unlink()
    verdict = check.check(files.program, files.tokenizer_folder)
    assert (verdict.passed, verdict.lasts) == (False, False)


def test_a_model_that_does_not_translate_is_no_fault(emulated, files, monkeypatch):
    def refuse(*_):
        raise Untranslatable("it uses aten::topk.values")

    monkeypatch.setattr("rushlight.engine.runtime.gpu.program.load_gpu_program", refuse)
    verdict = check.check(files.program, files.tokenizer_folder)
    assert (verdict.passed, verdict.is_fault, "aten::topk" in verdict.finding) == (
        False,
        False,
        True,
    )
    with pytest.raises(GpuFailure, match="aten::topk"):
        LanguageModel.load(files, device="gpu")


@pytest.mark.parametrize(
    ("facts", "outcome"),
    [
        ({}, "finds no GPU"),
        ({"device_name": "RTX", "free_memory": 2 * 10**9}, "needs 4.5 GB, and 2.0 GB are free"),
        ({"device_name": "M1", "max_recommended_working_set_size": 4 * 10**9}, "3.0 GB are free"),
        ({"device_name": "M4", "max_recommended_working_set_size": 9 * 10**9}, "M4, with 8.0 GB"),
    ],
)
def test_the_weights_must_fit_in_what_is_free(monkeypatch, facts, outcome):
    mx = pytest.importorskip("mlx.core")
    monkeypatch.setattr(backend, "why_no_backend", lambda: "")
    monkeypatch.setattr(mx, "device_count", lambda kind: len(facts) > 0)
    monkeypatch.setattr(mx, "device_info", lambda device: facts)
    monkeypatch.setattr(mx, "get_active_memory", lambda: 10**9)
    monkeypatch.setattr(mx, "get_cache_memory", lambda: 0)
    try:
        found = backend.find_gpu(3 * 10**9)
    except GpuFailure as error:
        found = str(error)
    assert outcome in found


def test_without_mlx_auto_is_the_cpu_and_gpu_is_an_error(files, monkeypatch, children, caplog):
    monkeypatch.setattr(backend, "find_spec", lambda name: None)
    placement = LanguageModel.load(files, device="auto").placement
    assert (placement.usual.device, placement.why_cpu) == ("cpu", "")
    assert not children and not caplog.records
    with pytest.raises(GpuFailure, match="MLX is not installed"):
        LanguageModel.load(files, device="gpu")


@pytest.mark.skipif(not backend.why_no_backend(), reason="MLX has a GPU backend here")
def test_without_a_gpu_backend_auto_imports_no_mlx_and_checks_nothing(tiny, tiny_home):
    code = (
        "import sys, rushlight;"
        "print(rushlight.load('tiny').chat('Hi', sampling={'max_tokens': 1}).device,"
        "'mlx' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "cpu False\n"
    assert not (tiny_home / verdicts.FOLDER_NAME).exists()


def test_a_folder_that_is_named_mlx_is_not_taken_for_it(files, tmp_path, monkeypatch, children):
    (tmp_path / "project" / "mlx").mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / "project")
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [])
    placement = LanguageModel.load(files, device="auto").placement
    assert (placement.usual.device, placement.why_cpu, children) == ("cpu", "", [])
