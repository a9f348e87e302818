import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtCore import QPoint, Qt, QTimer, QUrl
from PySide6.QtGui import QDesktopServices, QTextCursor
from PySide6.QtWidgets import QAbstractButton, QApplication

from rushlight.ui.markdown import stream
from rushlight.ui.markdown.blocks import parse
from rushlight.ui.markdown.pacer import shared_pacer
from rushlight.ui.markdown.stream import BlockStream
from rushlight.ui.markdown.view import TextView
from tests.ui.text_views import copied, settle, view_of

PIECES = [
    *(
        "\n",
        "\n",
        "\n",
        "\n\n",
        "\r\n",
        " ",
        "  ",
        "    ",
        "\t",
        "word",
        "😀",
        "שלום",
        "1. ",
        "2) ",
    ),
    *("- ", "> ", "# ", "```", "```py\n", "~~~", "---", "===", "**", "`", "$$", "\\[", "\\]", "|"),
    *("a | b\n", "-|-\n", "| a | b |\n|---|--:|\n", "| 1 | 2 |\n", "[x](http://a.b)", "x = 1\n"),
    *("$x$", "$", "$$y$$", "\\(", "\\)", "[ ] ", "<br>"),
]
documents = st.lists(st.sampled_from(PIECES), min_size=8, max_size=45).map("".join)
steps = st.integers(1, 9)


@settings(max_examples=400)
@given(documents, steps)
def test_a_stream_parses_as_the_whole_text_does(text, step):
    streamed = BlockStream()
    for end in range(0, len(text), step):
        before = list(streamed.blocks)
        unchanged = streamed.update(text[:end], finished=False)
        assert streamed.blocks[:unchanged] == before[:unchanged]
    streamed.update(text, finished=True)
    assert streamed.blocks == parse(text).blocks


@given(documents, steps)
def test_a_streamed_document_equals_a_reloaded_one(qapp, text, step):
    live, reloaded = view_of(text, step), view_of(text)
    assert live.toPlainText() == reloaded.toPlainText()
    assert live.height() == reloaded.height()


@pytest.mark.parametrize(
    ("opening", "line"),
    [
        ("```py\n", "x = 1\n"),
        ("1. Run:\n   ```\n", "   x = 1\n"),
        ("a | b\n-|-\n", "1 | 2\n"),
        ("", "- item\n"),
        ("", "Paragraph.\n\n"),
    ],
)
def test_only_the_end_of_a_long_reply_is_parsed_again(monkeypatch, opening, line):
    parsed = []
    monkeypatch.setattr(stream, "parse", lambda text: parsed.append(text) or parse(text))
    streamed = BlockStream()
    for count in range(200):
        streamed.update(opening + line * count, finished=False)
    assert max(map(len, parsed)) < 70


@pytest.mark.parametrize(
    "text",
    [
        "List<int> and <smirk> and <b>bold</b> <img src='http://a.b/c.png'> &amp; &#35;",
        "<script>alert(1)</script>",
        r"$a_1 * b_2 * c_{x_i}$ and \(x_1 *y* \{z\}\) and \[ a \\ b \]",
        "$$\na\n- b\n=\n+ c_1 * d_1 * e\n$$",
        "\\[\n\\frac{a}{b} \\\\\n1. x\n\\]",
        "\\begin{align*}\na *b* \\\\\n- c\n\\end{align*}",
        "It costs $5, or $10 with tax. US$20 * 2 is 40$.",
        r"C:\Users\*\_x \\server\share \# \n",
        "2*3*4 and x**2 + y**2 and (a+b)*(c+d)*(e) and snake_case_name and __init__",
        "a line\\\nthe next",
        "[1]: http://example.com",
        "[click](javascript:alert(1)) [file](file:///etc/passwd) a[i](x)",
        "non\u00a0breaking",
    ],
)
def test_every_character_is_kept(qapp, text):
    assert copied(view_of(text)) == copied(view_of(text, step=1)) == text


def test_markup_still_works_between_prices(qapp):
    assert copied(view_of("**$5** or **$10**, 这是**重点**内容")) == "$5 or $10, 这是重点内容"


def test_code_after_a_table_has_room_for_its_header(qapp):
    view = view_of("a | b\n-|-\n1 | 2\n```\ncode\n```")
    cell, code = (view.cursorRect(view.document().find(text)) for text in ("2", "code"))
    assert cell.bottom() < view.findChild(QAbstractButton).y() < code.top()


def test_lists_keep_their_numbers(qapp):
    assert copied(view_of("3. a\n   - b\n7. c")) == "3.\ta\n◦\tb\n7.\tc"


def test_deep_nesting_loses_nothing(qapp):
    assert copied(view_of("> " * 200 + "deep")).endswith("> deep")


@pytest.mark.parametrize(
    ("row", "cells"),
    [
        ("| `a|b` | $|x|$ |", ["a|b", "$|x|$"]),
        ("| 1 | 2 | 3 |", ["1", "2 | 3"]),
        ("|5$|6$|", ["5$", "6$"]),
        ("| $ | $ |", ["$", "$"]),
        ("| $5 each | 6$ |", ["$5 each", "6$"]),
        ("| $P(a|b)$ |", ["$P(a|b)$", ""]),
        ("| 1 |", ["1", ""]),
    ],
)
def test_a_table_row_keeps_all_its_text(row, cells):
    parsed = parse(f"| a | b |\n|---|---|\n{row}").blocks[-1]
    assert ["".join(span.text for span in cell.spans) for cell in parsed.cells] == cells


def test_code_is_coloured_and_copied_exactly(qtbot):
    code = 'def f():\n\t"""One\n\n\tif two"""\n\treturn "😀" if 1 else 2  '
    text = f"Here:\n```python\n{code}\n```\nDone."

    def colors(view):
        qtbot.waitUntil(lambda: not any(each.isActive() for each in view.findChildren(QTimer)))
        lines = map(view.document().findBlockByNumber, range(1, 6))
        return [[(part.start, part.length) for part in line.layout().formats()] for line in lines]

    live = view_of(text, step=3)
    assert colors(live) == colors(view_of(text))
    assert (13, 2) in colors(live)[-1], "`if`, after an emoji that is two units long"
    live.findChild(QAbstractButton).click()
    assert QApplication.clipboard().text() == code


def test_colouring_waits_while_the_pacer_is_paused_for_the_first_frame(qtbot):
    shared_pacer().pause()
    try:
        view = view_of("```python\nimport this\n```")
        qtbot.waitUntil(lambda: not any(each.isActive() for each in view.findChildren(QTimer)))
        line = view.document().find("import").block()
        assert not line.layout().formats()
    finally:
        shared_pacer().resume()
    qtbot.waitUntil(lambda: bool(line.layout().formats()))


@pytest.mark.parametrize("start", ["First.\n\nPick these words", "**Bold and these words"])
def test_a_selection_survives_streaming(qapp, start):
    view = TextView("Reply")
    view.show_text(start, finished=False)
    settle(view)
    view.setTextCursor(view.document().find("these words"))
    text = start + "** and more.\n\n- one\n- two"
    for end in range(len(start), len(text) + 1):
        view.show_text(text[:end], finished=end == len(text))
        settle(view)
        assert view.textCursor().selectedText() == "these words"


def test_a_right_to_left_paragraph_starts_at_the_right(qapp):
    view = view_of("1 שלום עולם\n\nHello")
    cursor = QTextCursor(view.document())
    assert view.cursorRect(cursor).x() > 560
    cursor.movePosition(QTextCursor.MoveOperation.NextBlock)
    assert view.cursorRect(cursor).x() < 10


@pytest.mark.parametrize(
    ("text", "opened"),
    [
        ("[a link](https://example.com/a)", ["https://example.com/a"]),
        ("http://example.com/a_(b).", ["http://example.com/a_(b)"]),
        ("<me@example.com>", ["mailto:me@example.com"]),
        ("![a picture](https://example.com/a.png)", ["https://example.com/a.png"]),
        ("[a link](file:///etc/passwd)", []),
    ],
)
def test_a_link_opens_on_a_click_if_it_is_safe(qtbot, monkeypatch, text, opened):
    seen = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: seen.append(url.toString()))
    view = view_of(text)
    qtbot.addWidget(view)
    view.show()
    assert seen == [] and "<img" not in view.toHtml()
    qtbot.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(15, 8))
    view.anchorClicked.emit(QUrl("file:///etc/passwd"))
    assert seen == opened
