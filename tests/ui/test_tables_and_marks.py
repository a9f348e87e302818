import csv
import io
import re

import pytest
from PySide6.QtGui import QFontDatabase, QTextCursor

from rushlight.ui.markdown.blocks import parse
from tests.support.odd_messages import plain_words
from tests.support.tiny import FIXTURES
from tests.ui.text_views import copied, settle, view_of

TABLE = """| No. | Country | Year | Remarks |
|---|---|--:|---|
| 1 | Netherlands | 1953 | A storm surge that led to the building of the largest barriers anywhere |
| 2 | Bangladesh | 1970 | Still the deadliest on record, by a very long way indeed |
"""


def case(name):
    return (FIXTURES / "markdown" / name).read_text(encoding="utf-8")


def styled(text, style="strong"):
    spans = (span for block in parse(text).blocks for span in block.spans)
    return [span.text for span in spans if style in span.styles]


def as_sheet(text):
    return list(csv.reader(io.StringIO(text), dialect="excel-tab"))


def between(view, first, last):
    cursor = QTextCursor(view.document())
    cursor.setPosition(view.document().find(first).selectionStart())
    cursor.setPosition(view.document().find(last).selectionEnd(), QTextCursor.MoveMode.KeepAnchor)
    return cursor


def broken_words(view):
    block, broken = view.document().begin(), []
    while block.isValid():
        layout = block.layout()
        starts = [layout.lineAt(number).textStart() for number in range(1, layout.lineCount())]
        for word in re.finditer(r"\w+", block.text()):
            broken += [word.group()] * any(word.start() < at < word.end() for at in starts)
        block = block.next()
    return broken


def test_bold_beside_east_asian_punctuation():
    assert styled(case("cjk-bold.md")) == ["「潮汐」", "注意：", "潮（しお）", "조석(潮汐)"]
    assert styled('他说**"好"**和**50%**的，**注意：**A') == ['"好"', "50%", "注意："]
    assert styled("这是*「斜」*的", "em") == styled("这是~~「斜」~~的", "s") == ["「斜」"]
    assert styled("乘 ** 方 ** 的，a**(b)**c，变__量__名") == []


def test_a_tag_breaks_a_line_only_in_a_cell(qapp):
    assert "- mud\n- pipes" in view_of(case("br-in-table.md")).toPlainText()
    assert plain_words("a|b\n-|-\nx<BR/>y<br />z|`<br>`\n\n<br>") == "a\tb\nx\ny\nz\t<br>\n<br>"


def test_task_lists(qapp):
    view = view_of("- [ ] a\n  - [X] **b**\n1. [x] c\n- [y] d\n- `[x]` e\n\n[x] f")
    assert copied(view) == "☐\ta\n☑\tb\n1.\t☑ c\n•\t[y] d\n•\t[x] e\n[x] f"
    to_do, done = (view_of(f"- [{mark}] a").grab().toImage() for mark in " x")
    assert to_do != done


def test_a_table_copies_as_rows(qapp):
    view = view_of(f"Before\n\n{TABLE}\nAfter")
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in TABLE.splitlines()]
    del rows[1]
    assert as_sheet(copied(view)) == [["Before"], *rows, ["After"]]
    assert (
        copied(view, between(view, "Netherlands", "1970")) == "Netherlands\t1953\nBangladesh\t1970"
    )
    assert copied(view, between(view, "storm", "surge")) == "storm surge"


def test_copied_cells_stay_text_in_a_spreadsheet(qapp):
    cells = [
        "=1+1",
        "@SUM(A1)",
        "-2+3",
        "+a",
        "` =1`",
        "-1.5",
        "+3%",
        "-",
        '"a',
        "b<br>=c",
        "d\t=e",
    ]
    view = view_of("".join(f"|{cell}" for cell in cells) + "|\n" + "|-" * len(cells) + "|")
    assert as_sheet(copied(view)) == [
        ["'=1+1", "'@SUM(A1)", "'-2+3", "'+a", "' =1", "-1.5", "+3%", "-", '"a', "b\n=c", "d\t=e"]
    ]
    assert copied(view, view.document().find("=1+1")) == "=1+1"


@pytest.mark.parametrize("step", [None, 7])
def test_no_word_is_broken_while_there_is_room(qapp, step):
    view = view_of(TABLE, step)
    for width in (700, 420, 330, 600):
        assert broken_words(settle(view, width)) == []
        assert width - 2 <= view.document().size().width() <= width + 1


def test_without_room_only_the_longest_word_is_broken(qapp):
    view = view_of(TABLE.replace("anywhere", "anywhere" * 9), width=400)
    assert broken_words(view) == ["anywhere" * 9]


def test_hits_are_marked_where_their_words_are(qapp):
    text = f"😀 st`o`rm $storm_1$ `storm`\n\n- [x] storm\n\n{TABLE}"
    view, pattern = view_of(text), re.compile("storm")
    view.highlight(pattern, 4)
    assert len(view.extraSelections()) == len(pattern.findall(plain_words(text))) == 5
    marks = view.extraSelections()
    assert [mark.cursor.selectedText() for mark in marks] == ["storm", "\ufffc", *["storm"] * 3]
    assert marks[4].format != marks[3].format == marks[0].format
    assert view.cursorForPosition(view.hit_rect(4).center()).block().text().startswith("A storm")
    view.show_text(text + "\nstorm")
    assert len(settle(view).extraSelections()) == 6
    view.highlight(None)
    assert not view.extraSelections()


def test_bold_chinese_can_be_told_from_plain(qapp):
    if not QFontDatabase.families(QFontDatabase.WritingSystem.TraditionalChinese):
        pytest.skip("needs a Chinese font")
    plain, bold = (view_of(text).grab().toImage() for text in ("注意", "**注意**"))
    assert plain != bold
