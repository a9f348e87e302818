"""Replies that loop, think too long or fill the context, and each button offered under them."""

import json

from rushlight.history.records import FormatSettings, ToolSettings
from tests.support.tiny import THINKING

SENTENCE = "The sea rises twice a day."
LOOP = "Tides. " + f"{SENTENCE} " * 40
COUNTING = " ".join(map(str, range(200)))


def offered(app):
    names = app.buttons(app.row(-1))
    ways = app.buttons(app.row(-1).way_on) if app.row(-1).way_on else {}
    return [*ways, *(["Continue"] if "Continue" in names else [])]


def take(app, way):
    app.click(way, app.row(-1))
    app.settle()
    assert not app.notices.text("action") and not app.notices.text("model")


def test_a_loop_is_stopped_and_goes_on_from_its_first_copy_as_a_new_version(launch, scripted):
    app = launch(LOOP, " That is all.")
    app.ask("Tides?")
    looped = app.last()
    assert looped.generation.finish_reason == "repeated" and 500 <= len(looped.content) < 600
    assert "repeating itself" in app.status()
    assert offered(app) == ["Continue without repeating", "Let it repeat"]

    take(app, "Continue without repeating")
    assert app.saved() == ["Tides?", f"Tides. {SENTENCE} That is all."]
    assert scripted.requests[-1].sampling.dry_multiplier > 0
    assert app.store.versions(looped) == [looped.id, app.last().id]
    assert app.store.message(looped.id) == looped and offered(app) == []
    app.ask("More")
    assert scripted.requests[-1].sampling.dry_multiplier == 0


def test_a_loop_can_be_let_run(launch):
    app = launch(LOOP)
    app.ask("Tides?")
    take(app, "Let it repeat")
    assert app.last().generation.finish_reason == "stop" and app.last().content == LOOP.strip()


def test_match_phone_and_a_format_are_never_stopped(launch):
    app = launch(LOOP[:700])
    app.page.settings.change(match_phone=True, sampling={"max_tokens": 900})
    app.ask("Tides?")
    assert app.last().content == LOOP[:700].strip()

    app.window.commands.new()
    regex = FormatSettings("regex", {"regex": "[A-Za-z. ]+"})
    app.page.settings.change(format=regex)
    app.ask("Tides?")
    assert app.last().content == LOOP[:700]


def test_reasoning_that_loops_is_cut_back_and_answered(launch):
    app = launch("<think>" + LOOP, "Twice.")
    app.ask("Tides?")
    assert offered(app) == ["Answer now", "Let it repeat"]
    app.command("Continue the reply")
    app.settle()
    assert (app.last().reasoning, app.last().content) == (f"Tides. {SENTENCE}", "Twice.")


def test_answer_now_ends_live_reasoning_and_reads_nothing_again(launch, scripted):
    app = launch("<think>Let me count. " + COUNTING, "Four.")
    gate = scripted.hold_after("count.")
    app.send("2+2?")
    app.wait(lambda: gate.reached.is_set() and offered(app) == ["Answer now"])
    app.click("Answer now")
    gate.open()
    app.settle()
    made = app.last().generation
    assert (app.last().reasoning, app.last().content) == ("Let me count.", "Four.")
    fed = sum(len(tokens) for tokens, _ in scripted.chat.program.calls)
    assert fed == made.prompt_tokens + len(made.tokens) and offered(app) == []


def test_reasoning_that_ended_with_no_answer_can_be_answered(launch):
    app = launch("<think>Round and round", "Because.")
    app.ask("Why?")
    assert offered(app) == ["Answer now"]
    app.command("Answer now")
    app.settle()
    assert (app.last().reasoning, app.last().content) == ("Round and round", "Because.")


def test_a_first_turn_that_fills_the_context_offers_a_summary_and_no_continue(launch):
    app = launch(" ".join(map(str, range(400))), "We counted.", context=1024)
    app.ask("Count")
    assert offered(app) == ["Summarize to carry on"]
    take(app, "Summarize to carry on")
    app.ask("Go on")
    assert app.saved()[2:] == ["We counted.", "Go on", "We counted."]


def test_continue_is_offered_for_as_long_as_it_can_make_room(launch):
    app = launch("Hi.", COUNTING, context=256)
    app.ask("Hello", "Count")
    assert offered(app) == ["Continue"]
    before = app.last().content
    take(app, "Continue")
    assert len(app.last().content) > len(before) and "Continue" not in offered(app)


def test_a_reply_that_turns_out_to_have_no_room_says_so_in_place_of_an_error(launch):
    app = launch(COUNTING, context=256)
    app.page.settings.change(sampling={"max_tokens": 150})
    app.ask("Count")
    before = app.last().content
    app.page.settings.change(system_prompt="Be brief. " * 10)
    take(app, "Continue")
    assert (app.last().content, offered(app)) == (before, ["Summarize to carry on"])


def test_a_reply_whose_question_was_deleted_offers_nothing_that_needs_one(launch):
    app = launch(COUNTING)
    app.page.settings.change(sampling={"max_tokens": 5})
    app.ask("Count")
    app.store.delete_message(app.view.keys[0])
    app.page.conversation.reload()
    assert not app.buttons(app.row(0)).keys() & {"Continue", "Regenerate", "Inspect"}


def test_a_model_with_more_room_can_continue(launch, scripted):
    app = launch(COUNTING, context=128)
    app.ask("Count")
    scripted.script(" Done.")
    app.window.picker.choose("beta")
    app.settle()
    take(app, "Continue")
    assert app.last().content.endswith(" Done.")


def test_reasoning_that_fills_the_context_is_answered_without(launch):
    app = launch("<think>" + COUNTING, "<think>", "Four.", context=128)
    app.ask("2+2?")
    assert offered(app) == ["Answer without thinking"]
    take(app, "Answer without thinking")
    assert (app.last().reasoning, app.last().content) == ("", "Four.")


def test_results_that_fill_the_context_offer_no_continue(launch, data):
    (data / "tools").mkdir(exist_ok=True)
    (data / "tools/long.json").write_text(json.dumps({"name": "long", "result": "x" * 3000}))
    app = launch('<tool_call>{"name": "long", "arguments": {}}</tool_call>', context=1500)
    app.page.settings.change(tools=ToolSettings(("long",)))
    app.ask("Call it")
    assert app.last().rounds and app.last().generation.finish_reason == "error"
    assert offered(app) == ["Summarize to carry on"]


def test_a_reply_goes_on_in_the_format_that_it_began_in(launch):
    app = launch("Once upon a time.")
    app.page.settings.change(sampling={"max_tokens": 9})
    app.ask("Story")
    regex = FormatSettings("regex", {"regex": "[0-9]+"})
    app.page.settings.change(format=regex)
    take(app, "Continue")
    assert app.last().content == "Once upon a time."


def test_the_think_switch_is_remembered_for_new_chats(launch, scripted):
    app = launch("Hi", template=THINKING)
    app.click("Think")
    app.ask("One")
    app.quit()
    app = launch()
    app.window.commands.new()
    app.ask("Two")
    assert scripted.requests[-1].thinking is False and not app.composer.think.isChecked()
