import json
import re
import shutil

import pytest
from click.testing import CliRunner

from rushlight.cli.main import commands
from rushlight.errors import RushlightError
from rushlight.models.library import ModelLibrary
from rushlight.models.store.records import ImportRequest
from tests.support.lab import LETTERS, note_a_rebuild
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
    assert other.exit_code == 1 and json.loads(other.stdout)["cause"] == "weights"


@pytest.fixture
def recorded(run, home):
    """A record of `tiny-llama`, made when that was a build of the first recipe."""
    installed = ModelLibrary(home).installed("tiny-llama")
    note_a_rebuild(installed, "plain-1", "a" * 64)
    flags = ["--temperature=0", "--max-tokens=9", "--record=run.json", *ONLY_LETTERS]
    run("chat", "-m", "tiny-llama", *flags, "Go")
    record = json.loads((home / "run.json").read_bytes())
    assert (record.pop("recipe"), record.pop("weights")) == ("plain-1", "a" * 64)
    return record


@pytest.mark.parametrize(
    ("noted", "recipe", "weights", "said"),
    [
        ({"recipe": "plain-1", "weights": "a" * 64}, "plain-1", "a" * 64, ""),
        ({"recipe": "newer-2", "weights": "a" * 64}, "newer-2", "b" * 64, "These are not"),
        ({"recipe": "newer-2", "weights": "a" * 64}, None, "a" * 64, ""),
        ({"recipe": "newer-2", "weights": "a" * 64}, None, None, ""),
        ({"recipe": "\x1b[2J"}, "newer-2", "b" * 64, "These are not"),
        ({}, "plain-1", "a" * 64, ""),
        ({}, None, "b" * 64, ""),
        ({}, "newer-2", "b" * 64, "These are not"),
        ({"runtime": "react-native-executorch"}, "newer-2", "b" * 64, "These may not be"),
        ({"model": ""}, "newer-2", "b" * 64, ""),
    ],
)
def test_a_replay_on_other_weights_says_so(run, home, recorded, noted, recipe, weights, said):
    note_a_rebuild(ModelLibrary(home).installed("tiny-llama"), recipe, weights)
    for command in ("inspect", "parity"):
        result = run(command, "-", "-m", "tiny-llama", stdin=json.dumps(recorded | noted))
        assert result.exit_code == 0 and "\x1b" not in result.stdout
        found = re.findall("(These .*) the weights that wrote", result.stdout)
        assert found == [said] * bool(said)


def test_parity_blames_nothing_that_other_weights_would_explain(run, home, recorded):
    def verdict(**fields):
        result = run("parity", "-", "--json", stdin=json.dumps(recorded | fields))
        found = json.loads(result.stdout)
        return result.exit_code, found["cause"], found["summary"]

    recorded["model"] = "tiny-lfm"
    assert verdict()[:2] == (1, "divergence")
    note_a_rebuild(ModelLibrary(home).installed("tiny-lfm"))
    assert verdict()[:2] == (1, "weights")
    assert verdict(weights="b" * 64)[:2] == (1, "divergence")
    assert verdict(prompt_tokens=recorded["prompt_tokens"][1:])[:2] == (1, "prompt")
    doubt = "The runs differ, perhaps by their weights."
    assert verdict(runtime="react-native-executorch") == (1, "divergence", doubt)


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
        ({"reply": 1}, [], "not valid at line 1: Expected `str`, got `int` - at `$.reply`"),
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
