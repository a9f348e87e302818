import json
import shutil
import signal
import subprocess
import sys

import pytest

from rushlight.chat.session import Chat
from rushlight.cli.terminal import printable
from rushlight.diagnostics import desktop
from rushlight.engine.sampling import OPTIONS
from rushlight.errors import RushlightError
from rushlight.models.library import ModelLibrary
from tests.support.tiny import PROGRAMS, write_model


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    command = ["models", "import", write_model(folder / "source"), "--name", "tiny"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RUSHLIGHT_HOME", str(folder / "home"))
        subprocess.run([sys.executable, "-m", "rushlight", *command], check=True)
    return folder / "home"


@pytest.fixture
def tiny(imported, home):
    shutil.copytree(imported, home)


def assert_refused(result, *words):
    assert result.returncode in (1, 2) and result.stdout == ""
    assert result.stderr.startswith("Error: ") and result.stderr.count("\n") == 1, result.stderr
    for word in words:
        assert word in result.stderr


def test_the_real_model_answers_without_torch_or_the_hub(smollm2_home, monkeypatch, rushlight):
    monkeypatch.setenv("RUSHLIGHT_HOME", str(smollm2_home))
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    # A choice between two tokens, since a format would import llguidance.
    tokenizer = Chat.load(
        ModelLibrary(smollm2_home).installed("smollm2-135m").files
    ).model.tokenizer
    cities = [f"--allowed-tokens={tokenizer.encode(city)[0]}" for city in ("Rome", "Paris")]
    flags = "--temperature=0", "--max-tokens=1", *cities
    result = rushlight("chat", "-m", "smollm2-135m", *flags, "What is the capital of France?")
    assert (result.returncode, result.stdout) == (0, "Paris\n")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "tokenizers" in imported
    assert not imported & {"torch", "executorch", "huggingface_hub", "PySide6", "llguidance", "PIL"}


def test_json_has_the_promised_fields(tiny, rushlight):
    arguments = "chat", "-m", "tiny", "--seed", 3, "--max-tokens", 9, "--system", "S"
    reply = json.loads(rushlight(*arguments, "--json", "Hi").stdout)
    assert set(reply) == {
        "content",
        "reasoning",
        "tool_calls",
        "malformed",
        "choice_probabilities",
        "reading",
        "sources",
        "finish_reason",
        "prompt_tokens",
        "tokens",
        "seed",
        "timings",
    }
    assert (reply["finish_reason"], len(reply["tokens"]), reply["seed"]) == ("length", 9, 3)
    assert (reply["prompt_tokens"].count(1), reply["prompt_tokens"].count(2)) == (3, 2)
    piped = json.loads(rushlight(*arguments, "--json", "-", stdin="\ufeffHi\r\n").stdout)
    assert (piped["prompt_tokens"], piped["tokens"]) == (reply["prompt_tokens"], reply["tokens"])


def test_list_flags_reach_the_sampler(tiny, rushlight):
    flags = "--allowed-tokens 67 --allowed-tokens 68 --allowed-tokens 69 --banned-tokens 69"
    biases = "--logit-bias 68=50 --logit-bias 69=99"
    result = rushlight("chat", "--max-tokens", 4, *flags.split(), *biases.split(), "Hi")
    assert (result.returncode, result.stdout) == (0, "bbbb\n")
    assert "--max-tokens" in result.stderr


def test_every_option_has_a_flag(rushlight):
    text = rushlight("chat", "--help").stdout
    assert [o.name for o in OPTIONS if f"--{o.name.replace('_', '-')} " not in text] == []


def test_the_terminal_chat_keeps_its_history_until_told_otherwise(tiny, rushlight):
    flags = "--json", "--max-tokens", 3, "--allowed-tokens", 67
    result = rushlight("chat", "-m", "tiny", *flags, stdin="One\n\nTwo\n/new\nOne\n/quit\nUnread\n")
    first, second, third = map(json.loads, result.stdout.splitlines())
    assert (
        second["prompt_tokens"][: len(first["prompt_tokens"]) + 3]
        == first["prompt_tokens"] + first["tokens"]
    )
    assert third["prompt_tokens"] == first["prompt_tokens"]


def test_without_a_display_the_bare_command_is_the_terminal_chat(tiny, rushlight, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    result = rushlight(stdin="Hi\n")
    assert result.returncode == 0 and result.stdout.strip()
    assert "terminal chat" in result.stderr


def test_ctrl_c_stops_the_reply_and_keeps_its_words(smollm2_home, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_HOME", str(smollm2_home))
    endless = ["--banned-tokens", "0", "--banned-tokens", "2"]
    command = [sys.executable, "-m", "rushlight", "chat", *endless, "Tell a story."]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.read(1)
        child.send_signal(signal.SIGINT)
        rest, errors = child.communicate()
    assert (child.returncode, errors) == (130, b"Stopped.\n")
    assert rest.endswith(b"\n")


def test_a_reply_that_fills_the_context_ends_with_length(tiny, rushlight):
    reply = json.loads(rushlight("chat", "--json", "--banned-tokens", 2, "x" * 500).stdout)
    assert (reply["finish_reason"], len(reply["prompt_tokens"]) + len(reply["tokens"])) == (
        "length",
        600,
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-m", "smolm2-135m", "Hi"], ["smollm2-135m"]),
        (["-m", "smollm2-135m", "--top-p", "1.5", "Hi"], ["top_p", "0 and 1", "1.5"]),
        (["--temperature", "nan", "Hi"], ["temperature", "NaN"]),
        (["--top-k", "many", "Hi"], ["--top-k", "many"]),
        (["--logit-bias", "5", "Hi"], ["198=-2.5"]),
        (["--banned-tokens", "900", "Hi"], ["banned_tokens", "900"]),
        (["x" * 1000], ["1018", "600"]),
        ([" "], ["empty"]),
    ],
)
def test_bad_input_gets_one_plain_message(tiny, rushlight, arguments, words):
    assert_refused(rushlight("chat", *arguments), *words)


def test_input_past_the_limit_is_refused_unread(rushlight):
    assert_refused(rushlight("chat", "-", stdin="word " * 2_000_000), "1,000,000")


def test_with_no_model_nothing_is_downloaded_unasked(rushlight):
    assert_refused(rushlight("chat", "Hi"), "No model is installed")


def with_extra_ids(path):
    tokenizer = json.loads(path.read_text("utf-8"))
    tokenizer["model"]["vocab"] |= {f"extra{n}": 266 + n for n in range(100)}
    path.write_text(json.dumps(tokenizer), "utf-8")


def with_other_operator(path):
    path.write_bytes(
        (PROGRAMS / "llama.pte").read_bytes().replace(b"update_cache", b"update_ring_")
    )


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("model.pte", lambda path: path.write_bytes(path.read_bytes()[:-999]), ["truncated"]),
        ("model.pte", with_other_operator, ["llama::update_ring_"]),
        ("tokenizer.json", lambda path: path.unlink(), ["tokenizer.json"]),
        ("tokenizer.json", lambda path: path.write_text("{"), ["tokenizer.json", "broken"]),
        ("tokenizer.json", with_extra_ids, ["368 ids", "320"]),
        ("chat_template.jinja", lambda path: path.write_text("{% if %}"), ["template", "line 1"]),
    ],
)
def test_a_model_that_cannot_run_is_not_imported(tmp_path, rushlight, name, damage, words):
    program = write_model(tmp_path / "source")
    damage(program.with_name(name))
    result = rushlight("models", "import", program, "--name", "bad")
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert all(word in result.stderr.splitlines()[-1] for word in words), result.stderr


def test_bench_reports_what_the_context_allows(tiny, rushlight):
    figures = json.loads(rushlight("bench", "-m", "tiny", "--json").stdout)
    assert (figures.pop("prefill_2048"), figures.pop("decode_2048")) == (None, None)
    assert 0 <= (figures.pop("draft_acceptance") or 0) <= 1
    assert figures.pop("device") == "cpu"
    assert set(figures) == {
        *("load_s", "prefill_512", "decode_0", "peak_rss_mb"),
        *("rewrite_without_drafts", "rewrite_with_drafts", "call_cost_6", "call_cost_16"),
    }
    assert all(value > 0 for value in figures.values())


def test_a_missing_qt_library_is_named_by_its_package(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setattr(desktop, "_loads", lambda library: "cursor" not in library)
    with pytest.raises(RushlightError, match="apt install libxcb-cursor0`"):
        desktop.require_qt_libraries()
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    desktop.require_qt_libraries()


def test_escape_sequences_do_not_reach_a_terminal():
    assert printable("a\x1b[2J\x9b\r\tb\n") == "a␛[2J\ufffd␍\tb\n"
