import pytest

from rushlight.service.titling import title_in


def title(app):
    return app.store.chat(app.page.chat_id).title


def test_the_first_reply_is_followed_by_a_title_from_a_cache_of_its_own(launch, scripted):
    app = launch("The Moon.", '**"<b>Tides</b> & the Moon."**', "Yes.", titles=True)
    app.ask("Why do we have tides?")
    first = app.last().generation
    assert app.titles() == ["Today", "<b>Tides</b> & the Moon"]
    assert app.host.loaded["alpha"].caches == 1

    app.ask("Sure?")
    assert app.last().generation.timings.cached_tokens == first.prompt_tokens + len(first.tokens)
    assert len(scripted.requests) == 3


def test_a_name_that_the_user_gives_meanwhile_stays(launch, scripted):
    app = launch("The Moon.", "Lunar pull", titles=True)
    gate = scripted.hold_after("Lunar")
    app.send("Tides?")
    app.wait(gate.reached.is_set)
    app.store.rename(app.page.chat_id, "Mine")
    gate.open()
    app.settle()
    assert title(app) == "Mine"


def test_a_message_goes_first_and_the_title_follows(launch, scripted):
    app = launch("The Moon.", "Lunar pull", "Yes.", "Second try", titles=True)
    gate = scripted.hold_after("Lunar")
    app.send("Tides?")
    app.wait(gate.reached.is_set)
    app.send("Sure?")
    gate.open()
    app.settle()
    assert (app.saved()[-1], title(app)) == ("Yes.", "Second try")


def test_titles_can_be_turned_off(launch, scripted):
    app = launch("The Moon.", "Lunar pull", titles=True)
    app.window.workspace.preference_editor.change(write_titles=False)
    app.ask("Tides?")
    assert (title(app), len(scripted.requests)) == ("Tides?", 1)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Title: “Tides Explained”", "Tides Explained"),
        ("Sure! Here is a title:\n\n## Tides\nIt says what the chat is about.", "Tides"),
        ("「潮汐の仕組み」。", "潮汐の仕組み"),
        ("C# and `async`", "C# and async"),
        ("Learning C#", "Learning C#"),
        ("a\u202eb\x00\tc", "ab c"),
        ("The tides are caused by the pull of the Moon and the Sun on the oceans.", ""),
        ("```\n---", ""),
    ],
)
def test_only_a_title_is_taken_from_what_the_model_writes(written, expected):
    assert title_in(written) == expected
