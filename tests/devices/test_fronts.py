import json

import click
import pytest
from click.testing import CliRunner

import rushlight
from rushlight.cli.main import commands
from rushlight.diagnostics.report import report
from rushlight.engine.devices import backend, verdicts
from rushlight.engine.devices.choice import chosen_device
from rushlight.engine.devices.verdicts import Verdict
from rushlight.engine.runtime.gpu.failures import Untranslatable
from rushlight.errors import RushlightError
from rushlight.models.library import ModelLibrary
from rushlight.models.store.records import ImportRequest
from tests.support.tiny import write_model


def run(*arguments):
    result = CliRunner().invoke(commands, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def device_of(*flags, before=()):
    answer = run(*before, "chat", "Hi", "-m", "tiny", "--max-tokens", "3", "--json", *flags)
    return json.loads(answer)["timings"]["device"]


def test_the_flag_wins_over_the_variable_for_that_command(gpu, tiny, monkeypatch):
    assert [device_of(), device_of("--device", "cpu"), device_of()] == ["gpu", "cpu", "gpu"]
    assert device_of(before=("--device", "cpu")) == "cpu"
    monkeypatch.setenv("RUSHLIGHT_DEVICE", "cpu")
    assert [device_of("--device", "auto"), device_of()] == ["gpu", "cpu"]
    monkeypatch.setenv("RUSHLIGHT_DEVICE", "metal")
    with pytest.raises(RushlightError, match="RUSHLIGHT_DEVICE must be auto, cpu or gpu"):
        device_of()


@pytest.mark.parametrize("flags", [("--seed", "1"), ("--match-phone",)])
def test_a_command_that_must_repeat_does_not_even_load_the_gpu(gpu, tiny, monkeypatch, flags):
    assert device_of(*flags, "--device", "gpu") == "gpu"
    monkeypatch.setattr("rushlight.engine.devices.loading.verdict_on", pytest.fail)
    assert device_of(*flags) == "cpu"


@pytest.mark.parametrize(
    ("name", "under_auto"),
    [
        *((name, "auto") for name in ("chat", "transcribe", "serve", "bench")),
        *((name, "cpu") for name in ("inspect", "parity", "compare", "sweep", "eval")),
    ],
)
def test_each_command_that_runs_a_model_takes_the_flag(name, under_auto, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_DEVICE", "")
    command = commands.get_command(None, name)
    flag = next(each for each in command.params if each.name == "device")
    for given, expected in ((None, under_auto), ("auto", under_auto), ("gpu", "gpu")):
        with click.Context(command) as context:
            flag.callback(context, flag, given)
            assert chosen_device() == expected


def test_each_model_in_python_has_its_own_device(gpu, tiny):
    models = [rushlight.load("tiny", device=device) for device in (None, "cpu", "gpu")]
    replies = [model.chat("Hi", sampling={"max_tokens": 2}) for model in models]
    assert [reply.device for reply in replies] == ["gpu", "cpu", "gpu"]
    with pytest.raises(RushlightError, match="device must be auto, cpu or gpu, not 'cuda'"):
        rushlight.load("tiny", device="cuda")


def test_the_raw_runner_takes_a_seeded_run_to_the_cpu(gpu, tiny):
    def run_on(device):
        runner = rushlight.load("tiny", device=device).runner
        runner.prefill(runner.encode("The tides"))
        return list(runner.generate(sampling={"seed": 3, "max_tokens": 8})), runner.logits.tolist()

    assert run_on("auto") == run_on("cpu")
    assert gpu.calls["forward_rows"] == 1


def test_doctor_says_what_was_found(emulated, home, tmp_path, monkeypatch):
    model = ModelLibrary(home).import_model(ImportRequest(str(write_model(tmp_path / "m")), "tiny"))
    with monkeypatch.context() as patch:
        patch.setattr(verdicts, "_ask_child", lambda *_: Verdict(False, "Wrong.", is_fault=True))
        verdicts.verdict_on(model.files)
    said = report(home)
    assert "GPU: MLX's CPU device, by RUSHLIGHT_MLX_DEVICE (mlx 0." in said
    assert "GPU checks: 1\n  tiny: PROBLEM. Wrong.\n" in said
    monkeypatch.setattr(verdicts, "start_module", pytest.fail)
    assert "PROBLEM. Wrong." in report(home, waits=False)
    monkeypatch.setattr(backend, "find_spec", lambda name: None)
    assert "GPU: none (MLX is not installed)\n" in report(home)


def test_inspect_says_why_a_method_stays_on_the_cpu(tiny, monkeypatch):
    def refuse(*_):
        raise Untranslatable("it uses aten::topk.values")

    assert "  device  the CPU or a GPU\n" in run("inspect", "-m", "tiny")
    monkeypatch.setattr("rushlight.engine.runtime.gpu.support.read_method", refuse)
    assert "  device  the CPU only: it uses aten::topk.values\n" in run("inspect", "-m", "tiny")
