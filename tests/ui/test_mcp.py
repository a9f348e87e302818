"""MCP servers in the window: their page, a chat's choice of them, and permissions."""

import json
import re

import pytest
from PySide6.QtWidgets import QDialog

from rushlight.chat.tools.permissions import Permissions
from rushlight.history.exports.chat_file import ChatSnapshot, to_json
from rushlight.history.exports.markdown import to_markdown
from rushlight.history.records import ToolSettings
from rushlight.ui.mcp_page.approval import ApprovalDialog
from rushlight.ui.mcp_page.editor import ServerEditor
from rushlight.ui.transcript.tool_card import ToolCard
from tests.support.exchange import import_chat
from tests.support.mcp_peer import NAMES
from tests.support.mcp_servers import is_alive, peer, picture_block, write_config
from tests.ui.driver import tab_stops
from tests.ui.test_tools import call, cards, open_tools

ECHO = call("a__echo", name="X")


@pytest.fixture
def approvals(monkeypatch):
    """The commands that the user is shown. One that says REFUSE is refused."""
    shown = []

    def answer(dialog):
        shown.append(dialog.command.toPlainText())
        return QDialog.DialogCode.Rejected if "REFUSE" in shown[-1] else QDialog.DialogCode.Accepted

    monkeypatch.setattr(ApprovalDialog, "exec", answer)
    return shown


@pytest.fixture
def with_server(launch, data):
    """Opens the window on a chat that has chosen the server `a`, which has been allowed."""

    def start(*replies, entry=None, tools=None):
        write_config(data, a=entry or peer())
        app = launch(*replies, context=32_768)
        app.servers = app.window.workspace.requests.servers
        app.servers.reload()
        Permissions(data).set_command(app.servers.configs["a"].fingerprint, allowed=True)
        choose(app, tools)
        return app

    return start


def choose(app, tools=None):
    app.page.settings.change(tools=ToolSettings(servers={"a": tools}))


def answer(app, button):
    app.send("Go")
    app.wait(lambda: button in app.buttons(app.window))
    app.click(button)


def editor_of(page):
    return next(each for each in page.findChildren(ServerEditor) if each.isVisible())


def test_a_server_is_added_run_edited_and_removed(launch, data, approvals, monkeypatch):
    app = launch()
    app.click("MCP servers")
    page = app.window.mcp_page
    app.click("Add a server…")
    editor = editor_of(page)
    editor.text.setPlainText('{"mcpServers": {"<b>a": {"command": “x”}}}')
    assert "straight double quotes" in editor.verdict.text() and not editor.confirm.isEnabled()
    editor.text.setPlainText(f'"<b>a": {json.dumps(peer(env={"API_KEY": "sk-0123456789"}))},')
    editor.confirm.click()
    card = page.cards["<b>a"]
    app.wait(lambda: card.status.text() == "Running")
    assert approvals[0].endswith("mcp_peer.py well\nAPI_KEY=sk-0123456789")
    card.fold.click()
    assert list(card.tool_rows) == NAMES
    card.turn_to("Log")
    app.wait(lambda: "Process" in card.log.toPlainText())
    pid = int(re.search(r"Process (\d+)", card.log.toPlainText())[1])
    app.window.activateWindow()
    app.wait(app.window.isActiveWindow)
    assert all(tab_stops(app))

    app.click("Stop <b>a")
    app.wait(lambda: card.status.text() == "Stopped" and not is_alive(pid))
    app.click("Start <b>a")
    app.wait(lambda: card.status.text() == "Running")
    assert len(approvals) == 1

    app.click("Edit <b>a")
    editor_of(page).text.setPlainText(json.dumps(peer(env={"REFUSE": "1"})))
    editor_of(page).confirm.click()
    app.wait(lambda: len(approvals) == 2)
    assert card.status.text() == "Not yet allowed"

    monkeypatch.setattr("rushlight.ui.mcp_page.page.confirm", lambda *question: True)
    app.click("Remove <b>a")
    assert not page.cards and json.loads((data / "mcp.json").read_text()) == {"mcpServers": {}}


def test_a_chat_picks_its_tools_and_sees_their_true_cost(launch, data, approvals, scripted):
    write_config(data, a=peer())
    app = launch("Hi.", context=32_768)
    page = open_tools(app)
    row = page.servers.rows["a"]
    row.box.click()
    app.wait(lambda: "tokens" in row.about.text())
    assert row.about.text().startswith(f"{len(NAMES)} tools, ") and len(approvals) == 1
    row.fold.click()
    app.click("Choose none")
    row.tools["echo"][0].click()
    app.window.workspace.background.finish()
    cost = int(re.search(r"take ([\d,]+)", page.cost.words.text())[1].replace(",", ""))
    assert app.composer.tools.caption == "1 server"
    app.ask("Hello")
    with_tools = app.last().generation.prompt_tokens
    assert [(tool.name, tool.timeout_s) for tool in scripted.requests[-1].tools.tools] == [
        ("a__echo", 60)
    ]
    app.press("Ctrl+N")
    assert not row.box.isChecked()
    app.ask("Hello")
    assert with_tools - app.last().generation.prompt_tokens == cost


def test_a_call_is_allowed_once_for_the_chat_or_always(with_server):
    app = with_server(*[ECHO, "Done."] * 6)
    for button in ("Allow", "Allow in this chat"):
        answer(app, button)
        app.settle()
    app.ask("Not asked")
    assert cards(app) == [("a__echo", "Done", '{"name": "X"}', "unset")]
    app.press("Ctrl+N")
    choose(app)
    answer(app, "Always allow")
    app.settle()
    app.press("Ctrl+N")
    choose(app)
    app.ask("Not asked")
    assert cards(app)[0][1] == "Done"
    app.click("MCP servers")
    app.wait(lambda: "Ask again about echo on a" in app.buttons(app.window))
    app.click("Ask again about echo on a")
    app.window.show_chat()
    answer(app, "Deny")
    app.settle()
    assert cards(app)[0][1] == "Denied"


def test_progress_is_shown_until_a_stop_and_quitting_ends_the_server(with_server):
    app = with_server(call("a__hang"))
    answer(app, "Allow")
    card = app.row(-1).findChild(ToolCard)
    app.wait(card.bar.isVisible)
    assert (card.progress.text(), card.bar.value()) == ("25%, Digging", 250)
    app.press("Esc")
    app.settle()
    server = app.servers.latest("a")
    app.wait(lambda: "Cancelled" in server.log)
    assert cards(app)[0][1] == "Stopped" and not app.row(-1).findChild(ToolCard).bar.isVisible()
    app.quit()
    assert not is_alive(int(re.search(r"Process (\d+)", server.log)[1]))


def test_a_picture_is_shown_and_kept(with_server, launch):
    app = with_server(call("a__give", content=[picture_block()]), "Red.")
    answer(app, "Allow")
    app.settle()
    app.quit()
    (picture,) = launch().row(-1).findChild(ToolCard).pictures.items
    assert (picture.width, picture.height) == (64, 48)


def test_a_server_that_fails_is_named_and_the_chat_goes_on(with_server):
    app = with_server("Hello.", entry=peer("crash"))
    app.ask("Hi")
    assert app.shown() == ["Hi", "Hello."]
    assert app.notices.text("mcp") == "The server a is not running. It ended (exit status 1)."
    app.click("Show servers")
    card = app.window.mcp_page.cards["a"]
    app.wait(lambda: card.log.isVisible() and "No such database" in card.log.toPlainText())


def test_a_chat_never_starts_a_command_that_was_not_allowed(launch, data, tmp_path):
    write_config(data, a={"command": "touch", "args": [str(tmp_path / "ran")]})
    app = launch("Hello.")
    choose(app)
    app.ask("Hi")
    assert "has not been allowed to run" in app.notices.text("mcp")
    assert app.window.workspace.requests.servers.latest("a") is None
    assert not (tmp_path / "ran").exists()


def test_an_exported_chat_has_no_command_secret_or_permission(with_server, tmp_path):
    replies = call("a__fault"), "Done.", call("a__fault"), "Done."
    app = with_server(*replies, entry=peer(env={"API_KEY": "sk-0123456789"}))
    answer(app, "Allow in this chat")
    app.settle()
    for write in (to_markdown, to_json):
        exported = b"".join(write(ChatSnapshot.take(app.store, app.page.chat_id))).decode()
        assert "Bad key" in exported
        for private in ("sk-0123456789", "mcp_peer", app.servers.configs["a"].fingerprint):
            assert private not in exported
    (tmp_path / "chat.json").write_text(exported, encoding="utf-8")
    app.store.set_deleted(app.page.chat_id, True)
    app.page.open(import_chat(app.store, tmp_path / "chat.json"))
    answer(app, "Deny")
    app.settle()
    assert cards(app)[0][1] == "Denied"
