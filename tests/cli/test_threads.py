import pytest
from click.testing import CliRunner

from rushlight.cli.main import commands
from rushlight.engine import cores, method


def test_the_flag_wins_over_the_variable_for_that_command(tiny_home, monkeypatch):
    counts = []

    def record():
        counts.append(cores.thread_count())
        raise SystemExit

    monkeypatch.setenv("RUSHLIGHT_HOME", str(tiny_home))
    monkeypatch.setenv("RUSHLIGHT_THREADS", "2")
    monkeypatch.setattr(method, "thread_count", record)
    for flag in (["--threads", "5"], []):
        CliRunner().invoke(commands, ["chat", "Hi", "-m", "tiny", *flag])
    assert counts == [5, 2]


@pytest.mark.parametrize(
    "command",
    [
        *("", "chat", "transcribe", "serve", "inspect", "parity", "compare", "sweep", "bench"),
        *("export", "models pull", "models rebuild", "models import"),
    ],
)
def test_each_command_that_runs_a_model_checks_the_count(command):
    result = CliRunner().invoke(commands, [*command.split(), "--threads", "0"])
    assert result.exit_code == 2
    assert "0 is not in the range 1<=x<=63" in result.output
