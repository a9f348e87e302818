import pytest
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QWidget

from rushlight.chat.reading import SourcePassage
from rushlight.media.attach import attach_bytes
from rushlight.ui.transcript.tool_card import ToolCard
from tests.ui.stored_chats import calls, open_chat
from tests.ui.test_tools import call, switch_on


def results(app):
    cards = (card for view in app.row(-1).rounds for card in view.cards.values())
    return [int(card.fields["Result"].toPlainText()) for card in cards]


@pytest.mark.parametrize("in_a_round", [1, 5, 2000])
def test_calls_come_a_page_at_a_time(launch, in_a_round):
    app = launch()
    starts = range(0, 2000, in_a_round)
    rounds = tuple(calls(map(str, range(n, n + in_a_round)), content=f"at {n}") for n in starts)
    open_chat(app, "q", "Done", rounds=rounds)
    assert len(app.view.findChildren(ToolCard)) == 8
    assert "1,993 to 2,000 of 2,000 calls" in app.texts(app.row(-1))
    for name, first in (("Earlier", 1984), ("First", 0), ("Later", 8), ("Last", 1992)):
        app.click(f"{name} calls")
        assert results(app) == list(range(first, first + 8))
        words = [view.body.toPlainText() for view in app.row(-1).rounds if view.body]
        assert words == [f"at {n}" for n in starts if first <= n < first + 8]


def test_the_call_that_asks_is_on_show_whatever_the_page(launch, tmp_path):
    sums = "".join(call("calculator", expression=str(n)) for n in range(14))
    reads = call("read_file", path="a") + sums + call("read_file", path="b")
    app = launch(reads + sums.replace('n": "', 'n": "-'), "Done.", context=8192)
    switch_on(app, "calculator", "read_file")
    app.page.settings.change(granted_folder=str(tmp_path))
    app.send("Go")
    for asking in (0, 15):
        app.wait(lambda n=asking: (asked := app.turns.current.asking) and asked.use_index == n)
        assert "Allow" in app.buttons(app.row(-1).rounds[0].cards[asking])
        app.click("Last calls")
        app.press("Ctrl+Shift+N")
    app.settle()


def test_sources_and_attachments_come_a_page_at_a_time(launch):
    app = launch()
    files = tuple(attach_bytes(b"x" * n, f"{n}.txt") for n in range(1, 31))
    open_chat(app, "q", attachments=files)
    app.click("Last attachments")
    assert [each.item.name for each in app.row(0).strip.buttons][::7] == ["23.txt", "30.txt"]
    app.click("Edit")
    app.click("Remove 1.txt")
    app.press("Return")
    assert len(app.row(0).state.message.attachments) == 29
    app.settle()

    sources = tuple(SourcePassage("a.pdf", f"passage {n}", n) for n in range(1, 3001))
    open_chat(app, "q", "A", sources=sources)
    app.click("Show all 3,000")
    app.click("Last sources")
    app.row(1).sources.buttons[-1].click()
    assert app.row(1).sources.passage.toPlainText() == "passage 3000"
    assert len(app.row(1).findChildren(QWidget)) < 250


def test_what_is_unfolded_outlasts_a_change_of_theme(launch, theme):
    app = launch()
    sources = (SourcePassage("a.pdf", "The passage", 1),)
    rounds = (calls(["line\n" * 20 + "end"]),)
    open_chat(app, "long\n" * 30 + "end", "A", reasoning="Hm", rounds=rounds, sources=sources)
    app.click("Show all 153 characters", app.row(0))
    for name in ("Show all", "Thoughts", "Source 1: a.pdf, page 1"):
        app.click(name, app.row(1))
    app.click("Edit", app.row(0))
    theme.set_scheme("dark")
    assert app.row(0).editor.input.hasFocus()
    row = app.row(1)
    assert row.sources.passage.isVisible() and row.reasoning.view.isVisible()
    assert row.rounds[0].cards[0].fields["Result"].toPlainText().endswith("end")
    assert app.shown()[0].endswith("end")


def test_live_reasoning_starts_at_a_whole_line(launch, scripted):
    thought = "".join(f"Step {n} " + "word " * (7 * n % 40) + "\n" * (1 + n % 2) for n in range(20))
    app = launch(f"<think>{thought}Half</think>A")
    scripted.hold_after("Half")
    app.send("q")
    app.wait(lambda: (block := app.row(1).reasoning) and "Half" in block.view.toPlainText())
    view = app.row(1).reasoning.view
    for width in (1100, 900, 600):
        app.window.resize(width, 700)
        app.wait(lambda width=width: app.window.width() == width and view.is_settled)
        cursor, lines = QTextCursor(view.document()), []
        while cursor.movePosition(QTextCursor.MoveOperation.Down):
            lines.append(view.cursorRect(cursor).translated(view.pos()))
        assert view.y() < 0 and 0 in [line.top() for line in lines]
        assert lines[-1].bottom() <= view.parentWidget().height()
