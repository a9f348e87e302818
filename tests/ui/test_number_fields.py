import pytest

from rushlight.engine.sampling import OPTIONS
from rushlight.errors import RushlightError
from rushlight.ui.settings.notation import from_text

OPTION = {option.name: option for option in OPTIONS}


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        *(
            ("temperature", typed, 0.7)
            for typed in ("0,7", " 0.7 ", ",7", "０，７", "0,700", "٠٫٧")
        ),
        ("presence_penalty", "−1,5", -1.5),
        *(("max_tokens", typed, 4096) for typed in ("4,096", "4.096", "4\u202f096", "4096,0")),
        ("seed", "1,234,567", 1234567),
        ("banned_tokens", "15,204", (15, 204)),
        ("logit_bias", "15: -2,5, 204: 1,5,", ((15, -2.5), (204, 1.5))),
        ("logit_bias", "15:-2,204:1.5; 7:1", ((15, -2.0), (204, 1.5), (7, 1.0))),
        ("logit_bias", "", ()),
    ],
)
def test_a_number_is_read_as_it_is_written_anywhere(name, typed, meant):
    assert from_text(OPTION[name], typed) == meant


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        *(("temperature", typed) for typed in ("0,7,1", "0,7.1", ",", "", "inf")),
        *(("max_tokens", typed) for typed in ("1,5", "0,500", "1,000.000", "12,34", "4096,000")),
        ("logit_bias", "15: 1, 2"),
    ],
)
def test_a_doubtful_number_is_refused_by_name(name, typed):
    with pytest.raises(RushlightError, match=OPTION[name].label):
        from_text(OPTION[name], typed)


def test_a_comma_is_taken_and_any_error_keeps_the_old_value(launch, scripted):
    app = launch()
    app.window.show_settings(True)
    field = app.window.settings.reply.fields["temperature"]

    def type_over(text):
        field.box.setFocus()
        field.box.selectAll()
        app.qtbot.keyClicks(field.box, text)

    type_over("0,7")
    app.press("Return")
    assert (field.box.text(), field.slider.value(), field.problem.text()) == ("0.7", 70, "")
    for wrong in ("0;3", "1000", "1e"):  # Each begins as a good value.
        type_over(wrong)
        assert app.page.settings.settings.sampling == {"temperature": 0.7}
        app.press("Return")
        assert (field.box.text(), field.slider.value()) == ("0.7", 70)
        assert field.problem.isVisible() and field.problem.text().endswith("It stays 0.7.")
    app.ask("Hello")
    assert scripted.requests[-1].sampling.temperature == 0.7
