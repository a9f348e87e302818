"""What is shown of them. `benchmarks/replies.py` measures how long they hold the window."""

import re

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtGui import QTextOption
from PySide6.QtWidgets import QAbstractButton, QLabel

from rushlight.ui.controls.text_input import TextInput
from rushlight.ui.markdown import pacer
from rushlight.ui.markdown.content import Content
from rushlight.ui.markdown.view import TextView
from rushlight.ui.markdown.words import words_of
from tests.support.odd_messages import REPEATED, REPORTED, plain_words, repeated, table_head
from tests.ui.text_views import copied, settle, view_of

NUMBERED = "".join(f"*{number}*\n" for number in range(4000))


def labels(view):
    return " ".join(each.text() for each in view.findChildren(QLabel) if not each.isHidden())


def next_buttons(view):
    return [b for b in view.findChildren(QAbstractButton) if b.accessibleName() == "Next part"]


def caught_up(content):
    while not content.is_current:
        content.step()
    return content


def content_of(text, markdown=True):
    content = Content(markdown=markdown)
    content.take(text, finished=True)
    return caught_up(content)


@pytest.mark.parametrize("name", REPORTED)
def test_past_a_limit_it_is_plain_and_says_so(qapp, name):
    view = view_of(REPORTED[name])
    assert "plain text" in labels(view)
    assert len(view.toPlainText()) > 1000 and REPORTED[name].startswith(view.toPlainText())
    assert copied(view) == plain_words(REPORTED[name]) == REPORTED[name]


@pytest.mark.parametrize("name", REPEATED)
def test_the_pages_hold_every_character(name):
    text = repeated(*REPEATED[name], 90_000)
    content, pages = content_of(text, markdown=False), []
    for page in range(len(content.page_starts)):
        content.turn_to(page)
        pages.append(words_of(caught_up(content).blocks))
    assert len(pages) > 1 and "".join(pages).replace("\n", "") == text.replace("\n", "")


@pytest.mark.parametrize(
    "text",
    [
        repeated(*REPEATED["Prose"], 150_000),
        repeated("", "潮水每天涨落两次，这是月亮的引力造成的。" * 10 + "\n\n", 30_000),
        "```py\n" + 'total = add(total, "item", 1)  # a note\n' * 2000,
        table_head(8) + ("|Some words" * 8 + "|\n") * 100,
        "```\n" + "QUJD" * 2000,
    ],
    ids=["prose", "Chinese", "code", "table", "base64"],
)
def test_a_long_ordinary_reply_is_still_formatted(text):
    assert content_of(text).is_markdown


def test_every_script_at_once_is_plain_and_a_phrase_book_is_not(qapp):
    phrases = "**Hello**: שלום, مرحبا, नमस्ते, নমস্কার, வணக்கம், สวัสดี, გამარჯობა, ሰላም, 你好"
    assert copied(view_of(phrases)) == phrases.replace("*", "")
    assert not content_of(REPEATED["Many scripts"][1]).is_markdown


def test_a_stream_follows_its_last_page_and_is_cut_as_a_reloaded_text_is():
    content = Content(markdown=True)
    for end in range(0, len(NUMBERED), 997):
        content.take(NUMBERED[:end], finished=False)
        assert caught_up(content).page == len(content.page_starts) - 1
    content.take(NUMBERED, finished=True)
    assert caught_up(content).page_starts == content_of(NUMBERED).page_starts != [0]


def test_a_hit_on_another_page_is_turned_to(qapp):
    view = view_of(NUMBERED)
    view.highlight(re.compile(r"\*\d?999\*"), 3)
    view.hit_rect(3)
    place = settle(view).hit_rect(3).center() - view.viewport().pos()
    assert view.cursorForPosition(place).block().text() == "*3999*"


def test_work_that_is_put_off_comes_to_the_same(qtbot, monkeypatch):
    text = ("# A\n\n- b $x$\n\n```py\nx = 1\ny = 2\n```\n" + table_head(2) + "|1|2|\n\n") * 20
    at_once = view_of(text, width=400)
    monkeypatch.setattr(pacer, "_ALLOWANCE_S", 0.001)
    view = TextView("Reply")
    view.show_text(text)
    assert not view.is_settled
    settle(view, 400)
    timers = [*view.findChildren(QTimer), *at_once.findChildren(QTimer)]
    qtbot.waitUntil(lambda: not any(timer.isActive() for timer in timers))
    assert view.grab().toImage() == at_once.grab().toImage()


def test_characters_that_qt_gives_a_meaning_are_kept(qapp):
    text = "a\ufffcb\ufdd0c\ufdd1d\u2029e\u2028f"
    assert copied(view_of(text)) == copied(view_of(text, markdown=False)) == text


def test_the_next_part_opens_at_its_start(launch):
    app = launch()
    chat = app.store.create_chat()
    asked = app.store.add_message(chat, None, "user", "Count.")
    app.store.add_message(chat, asked.id, "assistant", NUMBERED)
    app.page.open(chat)
    body, viewport = app.row(-1).body, app.view.viewport()
    app.wait(lambda: body.is_settled)
    below = max(next_buttons(body), key=lambda button: button.parent().y())
    assert viewport.rect().contains(below.mapTo(viewport, below.rect().center()))
    last = int(body.toPlainText().split()[-1].strip("*"))
    below.click()
    app.wait(lambda: body.is_settled)
    assert body.toPlainText().startswith(f"*{last + 1}*") and "Part 2 of" in labels(body)
    assert viewport.rect().contains(body.mapTo(viewport, body.rect().topLeft()))


def test_a_box_lays_out_only_the_start_of_a_very_long_text(qtbot):
    qtbot.addWidget(box := TextInput("Message"))
    box.show()
    box.set_text("A line of a long message.\n" * 5000)
    assert box.document().lastBlock().layout().lineCount() == 0
    box.set_text("Short")
    assert box.textCursor().atEnd()


def test_a_box_breaks_lines_anywhere_only_while_it_holds_a_very_long_word(qapp):
    box = TextInput("Message")
    usual = box.wordWrapMode()
    box.set_text("a" * 6000)
    assert box.wordWrapMode() == QTextOption.WrapMode.WrapAnywhere != usual
    box.set_text("a word " * 1000)
    assert box.wordWrapMode() == usual
