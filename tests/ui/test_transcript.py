import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

LONG = "".join(f"Line {number}.\n\n" for number in range(40))


@pytest.fixture
def long_chat(launch):
    app = launch()
    chat, parent = app.page.chat_id, None
    with app.store.transaction():
        for number in range(300):
            role, text = ("user", "assistant")[number % 2], f"m{number}" + " word" * (number % 90)
            parent = app.store.add_message(chat, parent, role, text).id
    app.page.open(chat)
    return app


def in_sight(view):
    area = view.viewport().rect()
    rows = [
        row for row in view.rows.values() if row.isVisible() and area.intersects(row.geometry())
    ]
    return sorted(rows, key=lambda row: row.y())


def test_only_rows_near_the_view_exist_and_they_tile_it(long_chat):
    view, bar = long_chat.view, long_chat.view.verticalScrollBar()
    for share in (1, 0.5, 0.49, 0.2, 0, 0.8):
        bar.setValue(round(share * bar.maximum()))
        rows = in_sight(view)
        assert len(view.rows) < 25
        assert rows[0].y() <= 0 and rows[-1].geometry().bottom() >= view.viewport().height() - 13
        assert [row.y() for row in rows[1:]] == [row.y() + row.height() for row in rows[:-1]]
    view.setFocus()
    long_chat.press("Home")
    assert in_sight(view)[0].body.toPlainText() == "m0"
    long_chat.press("End")
    assert in_sight(view)[-1].body.toPlainText().startswith("m299 ")


def test_scrolling_up_through_unmeasured_rows_moves_by_exactly_the_step(long_chat):
    view = long_chat.view
    for _ in range(40):
        row = in_sight(view)[0]
        before = row.y()
        view.verticalScrollBar().setValue(view.verticalScrollBar().value() - 70)
        assert row.y() == before + 70


def test_resizing_keeps_the_place(long_chat):
    key = long_chat.view.keys[150]
    long_chat.view.scroll_to(key)
    long_chat.window.resize(480, 600)
    long_chat.wait(lambda: long_chat.sidebar.isHidden() and long_chat.view.width() == 480)
    assert in_sight(long_chat.view)[0].state.message.id == key


def test_a_selection_outlasts_scrolling_away(long_chat):
    row = long_chat.row(150)
    row.body.selectAll()
    long_chat.view.scroll_to_end()
    assert long_chat.row(150).body.textCursor().selectedText().startswith("m150")


@pytest.mark.parametrize("scrolled_up", [False, True])
def test_the_view_follows_the_tail_only_from_the_bottom(launch, scripted, scrolled_up):
    app = launch(LONG + "Half" + LONG)
    gate = scripted.hold_after("Half")
    app.send("Go")
    row, bar = app.row(1), app.view.verticalScrollBar()
    app.wait(lambda: row.body.toPlainText().endswith("Half"))
    if scrolled_up:
        bar.setValue(bar.value() - 30)
    top = row.y()
    gate.open()
    app.settle()
    assert (row.y() == top, bar.value() < bar.maximum()) == (scrolled_up, scrolled_up)
    if scrolled_up:
        app.click("Jump to the latest")
    assert bar.value() == bar.maximum() and app.view.jump.isHidden()


def test_the_wheel_over_a_reply_scrolls_the_chat(long_chat):
    bar, window = long_chat.view.verticalScrollBar(), long_chat.window
    point = long_chat.row(-1).body.mapTo(window, QPoint(10, 10))
    QTest.wheelEvent(window.windowHandle(), point, QPoint(0, 120))
    assert bar.value() < bar.maximum()


def test_a_long_question_is_folded_until_asked_for(launch):
    app = launch("Hi", context=8192)
    question = "word " * 999 + "end"
    app.ask(question)
    assert len(app.shown()[0]) < 2000
    app.click("Show all 4,998 characters", app.row(0))
    assert app.shown()[0] == question


def test_live_finished_reloaded_and_copied_text_agree(launch, scripted):
    reply = "# T\n\n1. `a<b>` \\(x_1\\) $5\n\n| h |\n|---|\n| c |\n\n```c\nint *p;\n```\n\nEnd."
    app = launch(reply)
    gate = scripted.hold_after("End.")
    app.send("q")
    app.wait(lambda: app.shown()[-1].endswith("End."))
    live = app.shown()
    gate.open()
    app.settle()
    assert app.shown() == live
    app.press("Ctrl+Shift+C")
    assert QApplication.clipboard().text() == reply
    app.quit()
    assert launch().shown() == live
