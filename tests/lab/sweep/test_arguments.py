"""Expected arguments, and numbers in an answer, are values."""

import pytest

from rushlight.lab.sweep.arguments import arguments_fit, has_words


@pytest.mark.parametrize(
    ("expected", "fitting", "others"),
    [
        (
            "5",
            [5, 5.0, "5", "5.0", "5 minutes", [5]],
            [-5, 0.5, 5.5, 15, "-5", "−5 min", ".5", True],
        ),
        (5, [5, 5.0, "5"], [-5, 0.5, "5 or 6", [5], None]),
        (-0.5, [-0.5, "−0.5", "-5e-1"], [0.5, -5]),
        (1, [1], [True]),
        (True, [True], [1, False, "no"]),
        ("true", [True, "True"], [False, None, 1]),
        (
            "Oslo",
            ["oslo, Norway", ["Bergen", "Oslo"], {"name": "Oslo"}],
            ["Osloer", {"Oslo": 1}, 5],
        ),
        ("", [""], ["a", 0]),
        ([1, "a"], [[1.0, "A"]], [[1], ["a", 1], 1]),
        ({"x": 1}, [{"x": 1, "y": 2}], [{"x": -1}, {}, 1]),
        ("[1, 2]", [[1, 2]], [[1, -2], [2, 1]]),
        ("5, 6", [[5, 6]], [[-5, 6], [5, 6.5]]),
        ('"city": "Łódź"', [{"city": "Łódź", "days": 2}], [{"town": "Łódź"}]),
        (2**60, [2**60], [2**60 + 1]),
    ],
)
def test_arguments(expected, fitting, others):
    fits = [v for v in (*fitting, *others) if arguments_fit({"key": v}, {"key": expected})]
    assert repr(fits) == repr(fitting)
    assert not arguments_fit({}, {"key": expected})


def test_a_number_in_an_answer():
    assert all(has_words(t, "17") for t in ("It is 17.", "17.0°", "15-17", "No.17", "So...17"))
    assert not any(has_words(t, "17") for t in ("It is -17.", "−17", "0.17", "17.5", "170"))
