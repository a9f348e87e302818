import json
import shutil

import pytest
from click.testing import CliRunner

from rushlight.cli.main import commands
from rushlight.errors import RushlightError
from rushlight.models.library import ModelLibrary
from rushlight.models.records import ImportRequest
from tests.support.lab import LETTERS
from tests.support.tiny import write_model

ONLY_LETTERS = [f"--allowed-tokens={token}" for token in LETTERS]


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    for name in ("llama", "lfm"):
        request = ImportRequest(str(write_model(folder / name, name)), f"tiny-{name}")
        ModelLibrary(folder / "home").import_model(request)
    return folder / "home"


@pytest.fixture
def run(imported, home, monkeypatch):
    shutil.copytree(imported, home)
    monkeypatch.chdir(home)
    return lambda *words, stdin=None: CliRunner().invoke(commands, words, stdin, None, False)


def test_a_reply_is_recorded_inspected_and_judged(run):
    flags = ["-m", "tiny-lfm", "--match-phone", "--max-tokens=9", "--record=run.json", "--json"]
    reply = json.loads(
        run("chat", *ONLY_LETTERS, *flags, stdin="One\nTwo\n").stdout.splitlines()[-1]
    )
    found = json.loads(run("inspect", "run.json", "--json").stdout)
    assert [token["id"] for token in found["prompt"]] == reply["prompt_tokens"]
    assert [step["token"]["id"] for step in found["steps"]][:9] == reply["tokens"]
    assert found["cached"] == reply["timings"]["cached_tokens"] > 0
    cached = f'from the cache: {found["cached"]} tokens\n<|im_start|> "u" "s" "er" "\\n"\n'
    assert cached in run("inspect", "run.json").stdout
    same, other = run("parity", "run.json"), run("parity", "run.json", "-m", "tiny-llama", "--json")
    assert same.exit_code == 0 and same.stdout.startswith("This runtime writes the same tokens.")
    assert other.exit_code == 1 and json.loads(other.stdout)["cause"] == "divergence"


def test_pasted_text_is_judged_as_windows_saves_it_and_its_difference_is_marked(run, home):
    flags = ["-m", "tiny-llama", "--temperature=0", "--max-tokens=9", *ONLY_LETTERS]
    text = run("chat", "Go", "--match-phone", *flags).stdout.strip()
    (home / "reply.txt").write_bytes(f"\ufeff{text}\r\n".encode())
    assert run("parity", "reply.txt", "--prompt=Go", *flags).exit_code == 0
    result = run("parity", "-", "--prompt=Go", *flags, stdin=f"{text[:4]}\x1b[2J")
    assert result.exit_code == 1 and f"{text[:4]}[[␛]][2J" in result.stdout
    assert "\x1b" not in result.stdout


@pytest.mark.parametrize(
    ("fields", "flags", "words"),
    [
        ({"reply": 1}, [], "The record is not valid: Expected `str`, got `int` - at `$.reply`"),
        ({}, [], "Name the model with -m"),
        ({"model": "smollm2-135m"}, [], "is not installed"),
        ({}, ["--seed=1"], "go with --prompt"),
    ],
)
def test_parity_exits_with_2_when_it_has_no_verdict(run, fields, flags, words):
    record = {"messages": [{"role": "user", "content": "Go"}], "reply": "ok"} | fields
    result = run("parity", "-", *flags, stdin=json.dumps(record))
    assert result.exit_code == 2 and words in result.stderr and not result.stdout


def test_a_model_is_described(run):
    assert json.loads(run("inspect", "-m", "tiny-lfm", "--json").stdout)["context"] == 600
    assert "1  llama::custom_sdpa.out" in run("inspect", "-m", "tiny-lfm").stdout


def test_two_models_are_compared_on_arguments_and_a_file(run, home):
    (home / "prompts.txt").write_bytes("\ufeffTwo\r\n\r\nThree\r\n".encode())
    flags = ["-m", "tiny-llama", "-m", "tiny-lfm", "--max-tokens=6", *ONLY_LETTERS]
    result = json.loads(run("compare", "One", "--prompts=prompts.txt", "--json", *flags).stdout)
    assert [entry["prompt"] for entry in result["prompts"]] == ["One", "Two", "Three"]
    assert result["agreement"]["positions"] == 18 and result["agreement"]["mean_kl"] > 0.1
    left, right = (reply["content"] for reply in result["prompts"][0]["replies"])
    assert run("chat", "One", *flags[2:], "--temperature=0").stdout.strip() == right
    assert f"{left} [cut] | {right} [cut]" in " ".join(run("compare", "One", *flags).stdout.split())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["compare", "Go", "-m", "tiny-lfm"], "Name two models"),
        (["compare", " ", "-m", "tiny-lfm", "-m", "tiny-lfm"], "at least one prompt"),
        (["chat", "Go", "--match-phone", "--top-k=0"], "top_k must be at least 1"),
        (["chat", "Go", "--record=nowhere/run.json"], "no such folder"),
    ],
)
def test_bad_options_are_refused_before_any_work(run, words, message):
    with pytest.raises(RushlightError, match=message):
        run(*words)
