import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from rushlight.history.records import FormatSettings
from rushlight.ui.controls.text_input import TextInput

LONG = "".join(f"Line {number}.\n\n" for number in range(80))
SKY, DINNERS = (
    "Explain in plain words why the sky is blue",
    "Suggest three simple dinners for a busy week",
)


def chat_with(app, reply):
    chat = app.store.create_chat()
    question = app.store.add_message(chat, None, "user", "q")
    app.store.add_message(chat, question.id, "assistant", reply)
    app.page.open(chat)
    return chat


def click_at(app, widget, point):
    place = widget.mapTo(app.window, point)
    QTest.mouseClick(app.window.windowHandle(), Qt.MouseButton.LeftButton, pos=place)


def type_keys(app, text):
    for character in text:
        QTest.keyClick(app.window.windowHandle(), character)


def test_undo_stays_in_its_chat_in_every_box(launch):
    app = launch()
    app.window.show_settings(True)
    names = {"Message", "System prompt", "Format"}
    boxes = app.window.findChildren(TextInput)
    boxes = [box for box in boxes if box.accessibleName() in names]
    assert len(boxes) == len(names)
    other = chat_with(app, "B")
    app.page.settings.change(format=FormatSettings("regex"))
    chat_with(app, "A")
    app.page.settings.change(format=FormatSettings("regex"))
    for box in boxes:
        box.insertPlainText("secret")
        box.selectAll()
        box.cut()
    app.page.open(other)
    for box in boxes:
        box.undo()
    assert [box.text() for box in boxes] == ["", "", ""]


def test_starters_replace_each_other_and_leave_a_draft_alone(launch):
    app = launch()
    welcome = app.page.welcome
    app.click(SKY)
    app.click(DINNERS)
    assert app.draft() == DINNERS
    headline = welcome.headline.pos()
    app.type(" in May")
    QApplication.processEvents()
    assert not app.buttons(welcome) and welcome.headline.pos() == headline
    chat = app.page.chat_id
    app.press("Ctrl+N")
    assert SKY in app.buttons(welcome)
    app.page.open(chat)
    assert not app.buttons(welcome)


def test_typing_reaches_the_box_from_anywhere_in_the_transcript(launch):
    app = launch()
    chat_with(app, "A reply")
    body = app.row(1).body
    click_at(app, body, QPoint(5, 5))
    assert body.hasFocus()
    type_keys(app, "a b")
    for background in (QPoint(5, 300), QPoint(app.row(0).x() + 20, 20)):
        body.setFocus()
        click_at(app, app.view, background)
        assert app.composer.input.hasFocus()
        type_keys(app, "c")
    app.view.setFocus()
    type_keys(app, "d")
    QApplication.clipboard().setText("!")
    body.setFocus()
    app.press("Ctrl+V")
    assert app.draft() == "a bccd!"


@pytest.mark.parametrize("draft", ["", "two\nlines"])
def test_page_keys_in_the_box_scroll_the_chat(launch, draft):
    app = launch()
    chat_with(app, LONG)
    bar = app.view.verticalScrollBar()
    app.type(draft)
    app.press("PgUp")
    assert bar.value() == bar.maximum() - bar.pageStep()
    app.press("PgDown")
    assert bar.value() == bar.maximum()
    app.press("Home")
    assert bar.value() == (bar.maximum() if draft else 0)
    assert app.composer.input.hasFocus() and app.draft() == draft


def test_a_draft_that_overflows_is_paged_before_the_chat(launch):
    app = launch()
    chat_with(app, LONG)
    app.composer.input.set_text("line\n" * 12)
    QApplication.processEvents()
    own, bar = app.composer.input.verticalScrollBar(), app.view.verticalScrollBar()
    for _ in range(3):
        if own.value():
            app.press("PgUp")
    assert own.maximum() and own.value() == 0 and bar.value() == bar.maximum()
    app.press("PgUp")
    assert bar.value() < bar.maximum()
