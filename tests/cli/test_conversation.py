"""The conversation of `rushlight chat`, typed in a pseudo-terminal or piped in."""

import json
import shlex
import shutil
import signal
import subprocess
import sys
from functools import partial

import pytest
from click.testing import CliRunner
from tokenizers import Tokenizer

from rushlight.cli.chat import chat
from rushlight.cli.input_history import FILE_NAME, MOST_ENTRIES, InputHistory
from rushlight.cli.slash_commands import COMMANDS, parse_command
from rushlight.models.library import ModelLibrary
from rushlight.models.store.records import ImportRequest
from tests.support.pseudo_terminal import CTRL_C, CTRL_D, LEFT, UP, PseudoTerminal, pasted
from tests.support.tiny import THINKING, tokenizer_json, write_model

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs sh and a pseudo-terminal")

OPTIONS = ["-m", "tiny", "--json", "--max-tokens", "2", "--allowed-tokens", "67"]
CHAT = shlex.join([sys.executable, "-m", "rushlight", "chat", *OPTIONS])
HINT = "add `--attach -`"


@pytest.fixture(scope="module")
def two_models(tiny_home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two-models")
    shutil.copytree(tiny_home, folder / "home")
    program = write_model(folder / "thinker", template=THINKING)
    ModelLibrary(folder / "home").import_model(ImportRequest(str(program), "thinker"))
    return folder / "home"


@pytest.fixture(autouse=True)
def models(two_models, home, tmp_path, monkeypatch):
    shutil.copytree(two_models, home)
    monkeypatch.chdir(tmp_path)


def prompts(output):
    decode = partial(Tokenizer.from_str(tokenizer_json()).decode, skip_special_tokens=False)
    return [decode(json.loads(line)["prompt_tokens"]) for line in output.splitlines()]


def questions(output):
    return [each.rpartition("user\n")[2].partition("<|im_end|>")[0] for each in prompts(output)]


def piped(lines, *arguments):
    return CliRunner().invoke(chat, [*OPTIONS, *arguments], lines)


@pytest.fixture
def typed(monkeypatch):
    """As `piped`, with the lines taken as a keyboard's are."""
    monkeypatch.setattr("rushlight.cli.conversation.parse_piped_command", parse_command)
    return piped


def shell(script, **options):
    return subprocess.run(["sh", "-c", script], capture_output=True, text=True, **options)


def test_typing_editing_pasting_and_history(home, tmp_path):
    with PseudoTerminal("sh", "-c", f"exec {CHAT} > replies") as terminal:
        terminal.enter(f"Hllo{LEFT * 3}e")
        terminal.type("half a thought")
        terminal.wait_for_line("> half a thought")
        terminal.type(CTRL_C)
        terminal.wait_for_line()
        terminal.type(pasted("def f():\r\t/quit\r\rżółw\r"))
        terminal.wait_for_line("  żółw")
        terminal.type("?\r")
        terminal.enter("unmarked\r\tpaste")
        terminal.enter("one\x1b\rtwo")
        terminal.enter("/new")
        terminal.enter(" a secret")
        assert "There is no command /nope" in terminal.enter("/nope Why?")
        assert "The command is /think [on|off]" in terminal.enter("/think hard")
        terminal.enter("/say /nope")
        terminal.type(CTRL_C)
        terminal.wait_for("Ctrl+C again")
        terminal.enter("/etc/hosts is what?")
        terminal.type(CTRL_D)
        assert terminal.exit_status() == 0
    assert questions((tmp_path / "replies").read_text()) == [
        *("Hello", "def f():\n\t/quit\n\nżółw\n?", "unmarked\n\tpaste", "one\ntwo"),
        *(" a secret", "/nope", "/etc/hosts is what?"),
    ]
    kept = (home / FILE_NAME).read_text("utf-8")
    assert "żółw" in kept and "secret" not in kept and "thought" not in kept
    assert (home / FILE_NAME).stat().st_mode & 0o077 == 0

    with PseudoTerminal("sh", "-c", f"exec {CHAT} > replies") as terminal:
        terminal.wait_for_line()
        terminal.type(UP * 2)
        terminal.wait_for("> /say /nope")
        terminal.type(CTRL_C)
        terminal.wait_for_line()
        terminal.type("\x12żó")
        terminal.wait_for("def f():")
        terminal.type("\r\r")
        terminal.wait_for("tokens/s")
        terminal.wait_for_line()
        terminal.type(CTRL_C)
        terminal.wait_for("Ctrl+C again")
        terminal.wait_for_line()
        terminal.type(CTRL_C)
        assert terminal.exit_status() == 130
    assert questions((tmp_path / "replies").read_text()) == ["def f():\n\t/quit\n\nżółw\n?"]


def test_completion_and_mistakes_in_a_conversation_about_a_pipe(tmp_path):
    (tmp_path / "my notes.txt").write_text("Second.")
    script = f"trap : INT; echo First. | {CHAT} --attach - > replies"
    with PseudoTerminal("sh", "-c", script) as terminal:
        for keys, completed in [
            ("/mo", "/model"),
            ("/model th", "/model thinker"),
            ("/think of", "/think off"),
            ("/attach my n", "/attach my notes.txt"),
        ]:
            terminal.wait_for_line()
            terminal.type(keys + "\t")
            terminal.wait_for(f"> {completed}")
            terminal.type("\r")
        assert "Error: " in terminal.enter("/model nothing-like-it")
        terminal.type("/model smollm2-135m\r")
        terminal.wait_for("from huggingface.co, to chat with?")
        terminal.type(CTRL_C)
        terminal.wait_for("Stopped.")
        terminal.wait_for_line()
        terminal.type("Which?\r/quit\r")
        assert terminal.exit_status() == 0
    (prompt,) = prompts((tmp_path / "replies").read_text())
    assert "stdin:\n```\nFirst.\n```" in prompt and "Second." in prompt
    assert prompt.endswith("Which?<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n")


def test_ctrl_c_stops_a_reply_and_a_signal_restores_the_terminal():
    import termios

    slowed = (
        "import time; from rushlight.cli import main, reply_output as output;"
        "write = output._write; output._write = lambda *a: (write(*a), time.sleep(0.1));"
        "main.main()"
    )
    endless = [sys.executable, "-c", slowed, "chat", "-m", "tiny", "--allowed-tokens", "67"]
    with PseudoTerminal(*endless) as terminal:
        terminal.wait_for_line()
        assert "Loading tiny… 100%" in terminal.received.decode() and "Loading" not in terminal.text
        terminal.type("Go\r")
        terminal.wait_for("aaa")
        terminal.type(CTRL_C)
        terminal.wait_for("Stopped. ")
        terminal.wait_for_line()
        assert not termios.tcgetattr(terminal.descriptor)[3] & termios.ECHO
        terminal.process.terminate()
        assert terminal.exit_status() == -signal.SIGTERM
        assert termios.tcgetattr(terminal.descriptor)[3] & termios.ECHO


def test_commands_change_the_prompt_and_keep_the_chat(typed):
    lines = "One\n/think\n/system Be brief.\n/model thinker\n/think\nTwo\n/new\n/think on\nThree\n"
    done = typed(lines + "/system\n/system off\n/model\nFour\n", "--system", "Be kind.")
    one, two, three, four = prompts(done.stdout)
    assert "Be kind." in one and "tiny has no Think switch." in done.stderr
    assert two.startswith("<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nOne")
    assert two.endswith("</think>\n\n") and three.endswith("assistant\n")
    assert three.startswith("<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nThree")
    assert four.startswith("<|im_start|>user\nThree")
    assert "\nBe brief.\n" in done.stderr and "* thinker" in done.stderr


def test_a_script_gets_a_reply_to_each_line_but_the_commands_that_scripts_always_had(home):
    for messages in (
        ["/no_think Why?", "/think Why?", "/new York", "/etc/hosts", "// a", "/* b */", " c"],
        ["/nope", "/help", "/think", "/system Hi", "/model", "/say a", "/QUIT", "/"],
    ):
        done = piped("\n".join([*messages, "/new", "/detach", "Last", " /exit", "Unread"]))
        assert (done.exit_code, questions(done.stdout)) == (0, [*messages, "Last"])
        assert prompts(done.stdout)[-1].startswith("<|im_start|>user\nLast")
    assert not (home / FILE_NAME).exists()


def test_a_mistaken_command_gets_the_list_and_sends_nothing(typed):
    done = typed("/nope\n/help\n")
    assert done.stdout == ""
    assert all(done.stderr.count(f"  {command.usage}  ") == 2 for command in COMMANDS)


def test_a_while_read_loop_keeps_its_lines_and_hears_of_the_flag(tmp_path):
    (tmp_path / "lines").write_bytes(b"One\nTwo\n")
    loop = f'while read -r line; do {CHAT} "$line"; done'
    for script in (f"cat lines | {loop}", f"{loop} < lines"):
        done = shell(script)
        # Nothing is left for the last round to miss.
        assert (questions(done.stdout), done.stderr.count(HINT)) == (["One", "Two"], 1)


def test_a_pipe_that_never_ends_is_not_waited_for_and_the_editor_is_not_loaded(monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(["sh", "-c", f"{CHAT} Hi"], **pipes, text=True) as process:
        notes = process.stderr.read()
    assert process.returncode == 0 and HINT in notes
    assert "tokenizers" in notes and "prompt_toolkit" not in notes


@pytest.mark.parametrize(
    ("data", "flags"),
    [
        ("Zoë owns it.\n".encode(), []),
        ("Zoë owns it.\r\n".encode("utf-16"), []),
        ("Zoë owns it.".encode("cp1252"), ["--encoding", "cp1252"]),
        ("<!DOCTYPE html><html><body><p>Zoë owns it.</p></body></html>".encode(), []),
    ],
    ids=["UTF-8", "PowerShell", "named encoding", "a page"],
)
def test_a_pipe_is_attached_as_a_file_of_the_same_bytes_is(tmp_path, data, flags):
    (tmp_path / "stdin").write_bytes(data)
    (prompt,) = prompts(piped(data, "--attach", "-", *flags, "Who?").stdout)
    assert [prompt] == prompts(piped("", "--attach", "stdin", *flags, "Who?").stdout)
    assert "Zoë owns it." in prompt and "<p>" not in prompt


def test_a_file_named_like_the_flag_is_reached_by_its_path(tmp_path):
    (tmp_path / "-").write_text("On disk.")
    assert "On disk." in piped("Piped.", "--attach", "./-", "--show-text").stdout


@pytest.mark.parametrize(
    ("data", "arguments", "words"),
    [
        ("", ["Who?"], "stdin is empty."),
        ("Text", ["-"], "not for both --attach and the prompt"),
        ("Text", ["--attach", "-", "Who?"], "only once"),
        ("Text", ["--schema", "-", "Who?"], "not for both --attach and --schema"),
    ],
)
def test_a_pipe_that_cannot_be_attached_is_refused(data, arguments, words):
    assert words in str(piped(data, "--attach", "-", *arguments).exception)


def test_with_no_terminal_an_attached_pipe_needs_a_question():
    done = shell(f"echo Text | {CHAT} --attach -", start_new_session=True)
    assert (done.returncode, done.stdout) == (1, "") and "give the question" in done.stderr


def test_the_history_is_bounded_and_outlives_damage(home):
    entries = [json.dumps(f"{number}\u2028\n") for number in range(MOST_ENTRIES)]
    (home / FILE_NAME).write_bytes("\n".join([*entries, "7", '"cut sh']).encode() + b"\xff\n")
    history = InputHistory(home)
    history.store_string("x" * 30_000)
    history.store_string("last\u2028line")
    history.save()
    loaded = list(InputHistory(home).load_history_strings())
    assert loaded[:2] == ["last\u2028line", "999\u2028\n"] and loaded[-1] == "3\u2028\n"
    assert (home / FILE_NAME).stat().st_mode & 0o077 == 0


def test_a_history_that_cannot_be_written_is_said_once(home, capsys):
    (home / FILE_NAME).mkdir()
    history = InputHistory(home)
    for entry in ("one", "two"):
        history.append_string(entry)
        history.save()
    assert capsys.readouterr().err.count("is not kept") == 1
    assert history.get_strings() == ["one", "two"]
