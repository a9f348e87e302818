from dataclasses import replace

import pytest

from rushlight.engine import _native
from rushlight.engine.sampling import OPTIONS, SamplingOptions
from rushlight.errors import RushlightError
from rushlight.ui.settings.notation import as_text, from_text

BY_KIND = {
    "integer": ("7", 7),
    "texts": ('"a, b", "\\n"', ("a, b", "\n")),
    "tokens": ("11, 12", (11, 12)),
    "biases": ("11: -2, 12: 0.5", ((11, -2.0), (12, 0.5))),
}


def typed_and_meant(option):
    if option.name == "banned_tokens":
        return "13", (13,)
    return BY_KIND.get(option.kind) or (("0.25", 0.25) if option.low < 1 else ("1.5", 1.5))


@pytest.fixture
def app(launch):
    app = launch()
    app.window.resize(1200, 800)
    app.click("Chat settings")
    return app


def fill(app, name, text):
    box = app.window.settings.reply.fields[name].box
    box.setFocus()
    box.selectAll()
    app.qtbot.keyClicks(box, text)
    app.press("Return")


def test_every_option_reaches_the_native_sampler(app, monkeypatch):
    given, make = [], _native.Sampler
    monkeypatch.setattr(_native, "Sampler", lambda *values: given.append(values) or make(*values))
    meant = {option.name: typed_and_meant(option)[1] for option in OPTIONS}
    assert all(meant[option.name] != option.default for option in OPTIONS)
    for option in OPTIONS:
        fill(app, option.name, typed_and_meant(option)[0])
    app.ask("Hello")
    [(options, seed, *_)] = given
    assert (options, seed) == (SamplingOptions(**meant), 7)
    assert len(app.last().generation.tokens) == 7 and {*app.last().generation.tokens} <= {11, 12}


@pytest.mark.parametrize("option", OPTIONS, ids=lambda option: option.name)
def test_an_option_reads_back_what_it_shows(option):
    text, value = typed_and_meant(option)
    assert as_text(option, value) == text
    assert from_text(option, as_text(option, option.default)) == option.default
    with pytest.raises(RushlightError, match=option.label):
        from_text(option, "nan")


def test_a_bad_value_is_named_and_not_used(app, scripted):
    fill(app, "top_p", "7")
    assert (
        app.window.settings.reply.fields["top_p"].problem.text().startswith("Top-p must be between")
    )
    app.ask("Hello")
    assert scripted.requests[-1].sampling.top_p == 0.95


def test_settings_belong_to_their_chat_and_are_saved(app, scripted, launch):
    app.window.settings.reply.system_prompt.insertPlainText("Be brief.")
    fill(app, "temperature", "0.2")
    app.ask("Hello")
    chat = app.page.chat_id
    assert scripted.requests[-1].messages[0].content == "Be brief."
    app.press("Ctrl+N")
    assert app.window.settings.reply.fields["temperature"].box.text() == "0.8"
    app.quit()
    again = launch()
    again.window.resize(1200, 800)
    again.page.open(chat)
    assert again.window.settings.reply.system_prompt.text() == "Be brief."
    assert again.window.settings.reply.fields["temperature"].slider.value() == 20


def test_the_models_recommendation_is_the_default_and_reset_returns_to_it(app, scripted):
    app.host.choose(replace(app.host.model, sampling={"top_k": 20}))
    field = app.window.settings.reply.fields["top_k"]
    assert field.box.text() == "20"
    fill(app, "top_k", "5")
    app.click("Reset")
    assert field.box.text() == "20"
    app.click("Undo")
    assert field.box.text() == "5"
    app.click("Reset Top-k")
    app.ask("Hello")
    assert scripted.requests[-1].sampling.top_k == 20


def test_a_preset_carries_settings_to_another_chat(app, scripted, monkeypatch):
    monkeypatch.setattr("rushlight.ui.settings.panel.ask_name", lambda *_: "R&D")
    fill(app, "logit_bias", "11: 3")
    app.click("Presets")
    app.pick("Save as a preset…")
    app.ask("one")
    app.press("Ctrl+N")
    app.click("Presets")
    app.pick("R&&D")
    app.ask("two")
    assert scripted.requests[-1].sampling.logit_bias == ((11, 3.0),)


def test_plain_mode_hides_the_settings(app):
    app.command("Plain mode")
    assert app.window.settings.isHidden() and "Chat settings" not in app.buttons(app.window)
    app.command("Plain mode")
    assert app.window.settings.isVisible()
