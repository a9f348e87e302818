from dataclasses import replace
from itertools import pairwise

import pytest
from lxml import html

from rushlight.cli.variants_output import variant_lines
from rushlight.lab.evaluation.intervals import Paired, wilson
from rushlight.lab.evaluation.page import variants_html
from rushlight.lab.evaluation.plot import label_heights, plot_of
from rushlight.lab.evaluation.table import VariantRow, recommend

MB = 10**6
FLOAT = VariantRow("float32", 400 * MB, decode=10, correct=30, asked=40, is_reference=True)
INT8 = VariantRow("int8", 110 * MB, decode=30, kl=0.01, correct=29, asked=40)
INT4 = VariantRow("<b>int4", 60 * MB, decode=45, kl=0.3, correct=20, asked=40)
ROWS = [FLOAT, INT8, INT4]


def test_intervals_and_the_paired_test_give_the_textbook_values():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
    paired = Paired.of([True] * 8 + [False] * 13, [True] + [False] * 7 + [True] + [False] * 12)
    assert paired == Paired(both=1, only_first=7, only_second=1, neither=12)
    assert paired.p_value == 2 * (1 + 8) / 2**8
    assert paired.interval == pytest.approx((-0.508, -0.013), abs=1e-3)
    assert Paired(5, 0, 0, 5).p_value == Paired(0, 3000, 3000, 0).p_value == 1


@pytest.mark.parametrize(
    ("rows", "max_kl", "shipped", "reason"),
    [
        (ROWS, 0.1, "int8", "<b>int4 is out: its KL of 0.3000 is over"),
        (ROWS, 0.5, "<b>int4", "the fastest of the 3"),
        (ROWS, 0.001, "float32", "no other variant is near enough"),
        ([FLOAT, INT8, replace(INT4, decode=29)], 0.5, "<b>int4", "the smallest of the fastest"),
        ([FLOAT, replace(INT8, paired=Paired(20, 10, 0, 10))], 0.1, "float32", "than float32"),
        ([FLOAT, replace(INT8, paired=Paired(27, 3, 2, 8))], 0.1, "int8", "the fastest"),
        ([INT4], 0.1, "", "No variant is good enough"),
        ([FLOAT, replace(INT8, kl=None)], 0.1, "", "no advice"),
    ],
)
def test_the_advice_is_the_fastest_that_is_as_good(rows, max_kl, shipped, reason):
    advice = recommend(rows, max_kl)
    assert advice.name == shipped
    assert reason in advice.reason


def test_the_plot_puts_better_up_and_right_and_keeps_names_apart():
    plot = plot_of(ROWS, 0.1)
    assert [point.across for point in plot.points] == pytest.approx([10 / 60, 30 / 60, 45 / 60])
    assert [point.down for point in plot.points] == pytest.approx([0, 0.025, 0.75])
    assert (plot.speed.ticks[-1], plot.quality.ticks[-1]) == ((1, "60"), (1, "0.4"))
    assert plot.limit == pytest.approx(0.25)
    assert all(b - a >= 0.1 for a, b in pairwise(label_heights(plot, 0.1)))
    assert plot_of([FLOAT, replace(INT8, kl=None)], 0.1).quality.title == "Share of wrong answers"


def test_the_page_and_a_narrow_terminal_show_the_same_cells(monkeypatch):
    page = html.fragment_fromstring(variants_html(ROWS), create_parent=True)
    cells = [[cell.text for cell in line] for line in page.xpath("//tbody/tr")]
    assert cells[2] == ["<b>int4", "60 MB", "45.0", "0.3000", "50% (35\N{EN DASH}65)"]
    assert page.xpath("//tr[@class='chosen']/th/text()") == ["int8"]
    assert len(page.xpath("//circle")) == 3
    monkeypatch.setenv("COLUMNS", "40")
    lines = [line for line in variant_lines(ROWS, 0.1, []) if line.startswith("<b>int4  ")]
    assert len(lines) == 2
    assert all(len(line) <= 40 for line in lines)
    assert all(cell in " ".join(lines) for cell in cells[2])
