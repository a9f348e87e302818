from datetime import date, datetime
from pathlib import Path

from PySide6.QtWidgets import QApplication, QFileDialog

from rushlight.history.records import ChatSummary
from rushlight.ui.sidebar.rows import ListHeading, list_rows


def chats(app, *questions):
    for question in questions:
        app.press("Ctrl+N")
        app.ask(question)


def test_chats_fall_under_their_dates():
    days = [(1, 1), (3, 20), (3, 20), (3, 19), (3, 14), (3, 1), (1, 5)]
    listed = [
        ChatSummary(number, "chat", not number, datetime(2026, *day, 23, 59).timestamp())
        for number, day in enumerate(days)
    ]
    items = list_rows([], listed, date(2026, 3, 20))
    assert [item.text if isinstance(item, ListHeading) else item.chat.id for item in items] == [
        *("Pinned", 0, "Today", 1, 2, "Yesterday", 3, "Past week", 4),
        *("Past month", 5, "January 2026", 6),
    ]


def test_rename_pin_delete_and_undo_from_the_keyboard(launch):
    app = launch()
    chats(app, "one", "two")
    app.press("Ctrl+PgDown")
    app.press("F2")
    app.qtbot.keyClicks(QApplication.focusWidget(), "<b>R&D</b>")
    app.press("Return")
    app.wait(lambda: app.titles() == ["Today", "two", "<b>R&D</b>"])
    app.press("Ctrl+Shift+P")
    assert app.titles() == ["Pinned", "<b>R&D</b>", "Today", "two"]
    app.sidebar.list.setFocus()
    app.press("Del")
    assert app.titles() == ["Today", "two"]
    app.press("Ctrl+Shift+T")
    assert app.shown() == ["one", "Hello there."]


def test_search_opens_the_branch_that_holds_the_words(launch):
    app = launch("去北京看看", "Something else")
    chats(app, "Where to?")
    app.press("Ctrl+R")
    app.settle()
    chats(app, "Unrelated")
    app.press("Ctrl+K")
    app.sidebar.search.setText("北京")
    app.wait(lambda: app.titles() == ["Where to?"])
    app.press("Return")
    assert app.shown() == ["Where to?", "去北京看看"]

    app.press("Ctrl+K")
    app.sidebar.search.setText('" OR *')
    app.wait(app.sidebar.empty.isVisible)
    app.press("Esc")
    app.wait(lambda: len(app.titles()) == 3)


def test_each_chat_keeps_its_draft(launch):
    app = launch()
    chats(app, "one")
    app.type("for one")
    app.press("Ctrl+N")
    app.type("never sent")
    app.press("Ctrl+N")
    assert (app.draft(), app.titles()) == ("", ["Today", "never sent", "one"])
    app.quit()
    again = launch()
    drafts = [again.press("Ctrl+PgDown") or again.draft() for _ in range(2)]
    assert drafts == ["never sent", "for one"]


def test_a_new_chat_that_is_left_with_a_draft_is_listed(launch):
    app = launch()
    chats(app, "one")
    app.press("Ctrl+N")
    app.type("never sent")
    app.press("Ctrl+PgDown")
    assert (app.shown()[0], app.titles()) == ("one", ["Today", "never sent", "one"])


def test_export_and_import_through_the_menus(launch, tmp_path, monkeypatch):
    app, file, suggested = launch(), tmp_path / "chat #1.json", []
    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda *given: suggested.append(given[2]) or (str(file), "")
    )
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *given: ([str(file)], ""))
    chats(app, "../a/b: c?")
    original = app.page.chat_id
    app.command("Export as JSON…")
    assert Path(suggested[0]).name == "a b c.json"
    app.wait(lambda: app.notices.text("action").startswith("Exported"))
    app.command("Delete")
    app.command("Import chats…")
    app.wait(lambda: app.notices.text("exchange").startswith("Imported"))
    assert app.page.chat_id != original
    assert app.shown() == ["../a/b: c?", "Hello there."]

    app.command("Export as Markdown…")
    app.wait(lambda: app.notices.text("action").startswith("Exported"))
    assert file.read_text(encoding="utf-8").endswith("## alpha\n\nHello there.\n")
    app.command("Import chats…")
    app.wait(lambda: "it is not JSON" in app.notices.text("exchange"))
    file = tmp_path / "missing" / "chat.md"
    app.command("Export as Markdown…")
    app.wait(lambda: "Cannot write" in app.notices.text("action"))
