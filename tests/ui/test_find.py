import pytest
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication

from rushlight.ui.controls.theme import colors
from rushlight.ui.markdown.view import TextView
from tests.ui.stored_chats import calls, open_chat

FILLER = "".join(f"Line {number}.\n\n" for number in range(40))


def find(app, text):
    app.press("Ctrl+F")
    app.qtbot.keyClicks(app.window.focusWidget(), text)
    return count(app)


def count(app):
    app.wait(lambda: not app.page.find_bar.finder.is_counting)
    return app.page.find_bar.count.text()


def marks(app):
    """Each highlight that can be seen: its words, its line, and whether it is the current one."""
    app.wait(
        lambda: all(view.is_settled for view in app.view.findChildren(TextView) if view.isVisible())
    )
    QApplication.processEvents()
    return [
        (mark.cursor.selectedText(), mark.cursor.block().text(), is_current(mark))
        for view in app.view.findChildren(TextView)
        for mark in view.extraSelections()
        if view.visibleRegion().intersects(view.cursorRect(mark.cursor))
    ]


def is_current(mark):
    return mark.format.background().color() == QColor(colors().accent)


def current_line(app):
    [line] = (line for _, line, current in marks(app) if current)
    return line


def test_matches_are_counted_as_shown_and_stepped_through_both_ways(launch):
    app = launch()
    open_chat(app, "A **café** bar?", "The **Café** bar.\n\nOr a cafe\nbar.")
    assert find(app, "cafe bar") == "1 of 2"
    assert marks(app)[0] == ("Café bar", "The Café bar.", True) and len(marks(app)) == 2
    for keys, place in (("Return", 2), ("F3", 1), ("Shift+Return", 2), ("Shift+F3", 1)):
        app.press(keys)
        assert count(app) == f"{place} of 2"
    assert find(app, "**") == "1 of 2" and current_line(app) == "A **café** bar?"
    assert find(app, "tea") == "No matches" and not marks(app)
    find(app, "bar")
    app.press("Esc")
    assert app.page.find_bar.isHidden() and not marks(app) and app.composer.input.hasFocus()


def test_every_match_of_a_long_chat_is_reached_though_few_rows_exist(launch):
    app = launch()
    texts = [f"m{n}" for n in range(400)]
    for n in (1, 201, 351):
        texts[n] = f"needle {n} top\n\n{FILLER}needle {n} end"
    open_chat(app, *texts)
    assert find(app, "needle") == "1 of 6"
    for n in (1, 201, 351, 1):
        for end in ("top", "end"):
            assert current_line(app) == f"needle {n} {end}"
            app.press("Return")
    assert len(app.view.rows) < 25


def test_whatever_holds_the_current_match_is_unfolded(launch):
    app = launch()
    results = ["hay"] * 50
    results[3] = "hay\n" * 200 + "needle in a result"
    rounds = (calls(results, reasoning="needle in a round"),)
    question = "hay\n" * 40 + "needle in a question"
    open_chat(app, question, "needle in an answer", reasoning="needle in *thought*", rounds=rounds)
    app.press("Home")
    assert find(app, "needle") == "1 of 5"
    for holder in ("a question", "a round", "a result", "thought", "an answer"):
        assert current_line(app) == f"needle in {holder}"
        app.press("Return")
    assert find(app, "look").endswith(" of 50")


def test_reasoning_folds_again_for_other_words_and_stays_open_after_the_bar(launch):
    app = launch()
    open_chat(app, "q", "then", reasoning="think")
    find(app, "th")
    assert app.row(1).reasoning.is_open
    app.qtbot.keyClicks(app.window.focusWidget(), "e")
    assert count(app) == "1 of 1" and not app.row(1).reasoning.is_open
    find(app, "think")
    app.press("Esc")
    assert app.row(1).reasoning.is_open


def test_the_count_grows_with_a_reply_which_escape_does_not_stop(launch, scripted):
    app = launch("One fish. Half " + FILLER + "Two fish. Most red fish.")
    gate = scripted.hold_after("Half")
    app.send("Go")
    app.wait(lambda: "Half" in app.shown()[1])
    assert find(app, "fish") == "1 of 1"
    second = scripted.hold_after("Most")
    gate.open()
    app.wait(lambda: count(app) == "1 of 2")
    assert current_line(app).startswith("One fish")
    app.press("Esc")
    assert app.page.find_bar.isHidden() and not app.turns.current.stopping
    app.press("Ctrl+F")
    second.open()
    app.settle()
    assert count(app) == "1 of 3"


def test_a_find_that_is_under_way_when_a_reply_ends_still_goes_to_its_match(launch, monkeypatch):
    monkeypatch.setattr("rushlight.ui.transcript.finding._SLICE_S", -1)
    app = launch()
    open_chat(app, "q", FILLER + "fish")
    app.page.find_bar.open()
    app.page.find_bar.box.setText("fish")
    assert app.page.find_bar.finder.is_counting
    app.page.conversation.reload()
    assert count(app) == "1 of 1"


def test_the_matches_follow_the_branch_and_the_theme_and_stay_in_their_chat(launch, theme):
    app = launch("fish fish", "one fish")
    app.ask("q")
    app.press("Ctrl+R")
    app.settle()
    assert find(app, "fish") == "1 of 1"
    app.click("Previous version")
    assert count(app) == "2 found"
    app.click("Previous match")
    theme.set_scheme("dark")
    assert [current for *_, current in marks(app)] == [False, True]
    open_chat(app, "fish")
    assert app.page.find_bar.isHidden() and not marks(app)


def test_selected_words_are_what_is_looked_for(launch):
    app = launch()
    open_chat(app, "two words", "Two words")
    app.row(0).body.setFocus()
    app.row(0).body.selectAll()
    app.press("Ctrl+F")
    assert (app.page.find_bar.box.text(), count(app)) == ("two words", "1 of 2")


@pytest.mark.parametrize("leave", ["escape", "clear"])
def test_a_search_of_all_chats_opens_on_its_words(launch, leave):
    app = launch()
    open_chat(app, "q", "An answer", reasoning=FILLER + "The **moons** pull no honeymoon tides")
    app.press("Ctrl+N")
    app.press("Ctrl+K")
    app.qtbot.keyClicks(app.window.focusWidget(), "tide moon")
    app.press("Return")
    assert count(app) == "1 of 2"
    assert [(words, current) for words, _, current in marks(app)] == [
        ("moon", True),
        ("tide", False),
    ]
    app.press("Esc") if leave == "escape" else app.sidebar.search.clear()
    assert app.page.find_bar.isHidden() and not marks(app)
