"""`rushlight chat --mcp`, with a scripted model."""

import json
import re
from functools import partial

import pytest
from click.testing import CliRunner

from rushlight.cli.chat import chat
from rushlight.service.service import Service
from tests.support.mcp_servers import is_alive, peer, write_config
from tests.support.scripted import scripted_chat

ECHO = '<tool_call>{"name": "a__echo", "arguments": {"name": "X"}}</tool_call>'


@pytest.fixture
def run(home, tiny_home, monkeypatch):
    home.mkdir()
    (home / "models").symlink_to(tiny_home / "models")

    def run(replies, *arguments, stdin=None):
        model = scripted_chat(*replies, context=32_768)
        monkeypatch.setattr("rushlight.cli.chat.Service", partial(Service, loader=lambda *_: model))
        result = CliRunner().invoke(chat, ["-m", "tiny", "--json", *map(str, arguments)], stdin)
        result.replies = [json.loads(line) for line in re.findall(r'\{"content.*', result.stdout)]
        result.calls = [use for reply in result.replies for use in reply["tool_calls"]]
        result.decode = model.program.tokenizer.decode
        return result

    return run


def test_a_files_tools_are_offered_and_its_servers_end_with_the_command(run, tmp_path):
    file = write_config(tmp_path, a=peer(), bad=peer("crash"), off=peer(disabled=True))
    spawn = '<tool_call>{"name": "a__spawn", "arguments": {}}</tool_call>'
    result = run([spawn, "Done."], "--mcp", file, "--yes", "Go")
    assert (result.exit_code, result.replies[0]["content"]) == (0, "Done.")
    assert result.stderr.count("Left out the server bad. It ended (exit status 1).") == 1
    assert "  No such database" in result.stderr and "off" not in result.stderr
    assert not any(is_alive(int(pid)) for pid in result.calls[0]["result"].split())


def test_without_a_terminal_a_call_is_denied(run, home):
    write_config(home, a=peer(), b=peer())
    result = run([ECHO, "Oh."], "--mcp-server", "a", "--mcp-tool", "echo", "Go")
    assert result.calls[0]["outcome"] == "denied" and "--yes allows it" in result.stderr
    assert set(re.findall(r"\w+__\w+", result.decode(result.replies[0]["prompt_tokens"]))) == {
        "a__echo"
    }


def test_a_permission_lasts_once_for_the_chat_or_always(run, tmp_path, monkeypatch):
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True)
    monkeypatch.setenv("TERM", "dumb")
    file = write_config(tmp_path, a=peer())
    first = run([ECHO, "Done."] * 5, "--mcp", file, stdin="1\n\n2\nhm\ny\n3\nChat\n4\n/new\n5\na\n")
    second = run([ECHO, "Done."], "--mcp", file, "Go")
    assert [use["outcome"] for use in first.calls + second.calls] == ["denied", *["done"] * 5]
    assert (first.output.count("Run a__echo"), second.output.count("Run a__echo")) == (5, 0)


def test_a_function_of_the_users_is_abandoned_after_the_timeout(run, tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time\ndef a(): time.sleep(20)\ndef b(): time.sleep(20)\nb.timeout = 0.1\n"
    )
    calls = "".join(f'<tool_call>{{"name": "{n}", "arguments": {{}}}}</tool_call>' for n in "ab")
    flags = "--tool", tmp_path / "slow.py", "--tool-timeout", 0.2, "--yes"
    assert [use["result"] for use in run([calls, "Oh."], *flags, "Go").calls] == [
        f"Error: The call took longer than {seconds} seconds." for seconds in (0.2, 0.1)
    ]


def test_a_file_or_a_name_that_is_wrong_is_refused(run, tmp_path):
    file = write_config(tmp_path, a=peer())
    unknown = run(["No."], "--mcp", file, "--mcp-server", "b", "Go")
    assert str(unknown.exception).endswith("Its servers are: a.")
    file.write_text("{")
    assert "mcp.json: Line 1" in str(run(["No."], "--mcp", file, "Go").exception)
