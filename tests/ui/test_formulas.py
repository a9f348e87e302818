import re

import numpy as np
import pytest
from PySide6.QtGui import QColor, QImage
from PySide6.QtWidgets import QApplication

from rushlight.ui.controls.theme import colors
from rushlight.ui.markdown.blocks import parse
from rushlight.ui.markdown.formulas import child
from rushlight.ui.markdown.formulas.delimiters import Formula
from rushlight.ui.markdown.stream import BlockStream
from rushlight.ui.markdown.view import TextView
from tests.ui.text_views import copied, settle, view_of

PICTURE = "\ufffc"


def formulas_in(text):
    blocks = parse(text).blocks
    spans = [span for block in blocks for part in (block, *block.cells) for span in part.spans]
    return [span.text for span in spans if "formula" in span.styles]


def ink(view, ratio=1):
    """For each pixel, how much of it is painted, and the colour of the most painted one."""
    image = QImage(view.size() * ratio, QImage.Format.Format_RGBA8888)
    image.setDevicePixelRatio(ratio)
    image.fill(0)
    view.render(image, renderFlags=view.RenderFlag.DrawChildren)
    pixels = np.array(image.constBits()).reshape(image.height(), image.width(), 4)
    return pixels[..., 3], pixels[pixels[..., 3] > 200][:, :3]


def typeset(tex):
    return child.typeset(Formula(tex, True))


@pytest.fixture(scope="module", autouse=True)
def prepared():
    child.prepare()


@pytest.mark.parametrize(
    "source",
    [
        *("$x$", "$2x + 1$", "$ a + b $", "$ n $", "$A^*$", "$5$", r"$\$5 + \$6$", "$a*b*c$"),
        *(r"\(x\)", r"\( 5 \text{ apples and pears} \)", r"\[ x \]", r"\[ 12 \]", "$$E = mc^2$$"),
        *("$$\na\n- b\n$$", r"\begin{cases} a \end{cases}", r"$\text{速度}$", "$f(x), g(x)$"),
    ],
)
@pytest.mark.parametrize("around", ["{}", "So {}, or $5.", "是{}的", "**{}**", "- ({})"])
def test_a_formula_is_found(source, around):
    if "\n" not in source or around == "{}":
        assert formulas_in(around.format(source)) == [source]


@pytest.mark.parametrize(
    "text",
    [
        *("$5 or $10", "$5-$10", "$5/$10", "5$ or 10$", "5 $ or 10 $", "$ 5 + $ 6", "5 $ + 3 $"),
        *(
            "US$5, A$7",
            "$5 (in US$)",
            "from $5 to 10$",
            "价格是$5，或10$。",
            "$5k–$, or $$ and $$$",
        ),
        *("$HOME/$USER", "$a,$b", "$PATH:${HOME}", "$ cd my_files $ ls", r"see \[1\] and \[sic\]"),
        *("`$x$`", "```\n$$x$$\n```", r"\begin{document} a \end{document}", "$$ $$"),
    ],
)
def test_prices_variables_and_code_are_no_formulas(text):
    assert formulas_in(text) == []


def test_an_escaped_price_is_a_price(qapp):
    assert copied(view_of(r"\$5 and \$6, $x$")) == "$5 and $6, $x$"


def test_formulas_are_pictures_that_copy_as_their_source(qapp):
    text = "A $x^2$ b \\(y\\) c\n$$\\frac{1}{2}$$\nd\n\\[\nz\n\\]"
    view = view_of(text)
    assert view.toPlainText() == "A # b # c\n#\nd\n#".replace("#", PICTURE)
    assert copied(view) == text
    assert copied(view, view.document().find(f"b {PICTURE}")) == "b \\(y\\)"


@pytest.mark.parametrize(
    "source",
    [r"$\unknown{x}$", r"$$\frac{a}{$$", r"$x \text{שלום ࠀ}$", r"$a\hspace{9999em}b$", "$$\nx = 1"],
)
def test_what_cannot_be_set_shows_its_source(qapp, source):
    assert view_of(source).toPlainText() == source


def test_a_formula_that_takes_too_long_is_given_up_and_the_next_is_set(qapp):
    deep = "$" + r"\frac{1}{" * 40 + "x" + "}" * 40 + "$"
    assert view_of(f"$q_7$\n\n{deep}").toPlainText() == f"{PICTURE}\n{deep}"


@pytest.mark.parametrize(
    "tex", ["H", r"H \phantom{\int_0^1}", r"H \phantom{\frac{a}{\frac{b}{c}}}"]
)
def test_a_formula_sits_on_the_baseline(qapp, tex):
    view = view_of(f"H  ${tex}$")
    painted, _ = ink(view)
    edge = view.cursorRect(view.document().find("H ")).x()
    letter, formula = (
        np.flatnonzero(part.max(axis=1) > 100)[-1] for part in np.hsplit(painted, [edge])
    )
    assert letter == formula


def test_nothing_of_a_tall_formula_is_cut_off_or_overlaps(qapp):
    tall = r"$\dfrac{a}{\dfrac{b}{\dfrac{c}{d}}}$"
    alone, between = (ink(view_of(text))[0] for text in (tall, f"Hg\n{tall}\nHg"))
    words = ink(view_of("Hg\nHg"))[0]
    assert between.sum() == pytest.approx(alone.sum() + words.sum(), rel=0.002)


@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_every_stroke_follows_the_theme(theme, scheme):
    theme.set_scheme(scheme)
    _, painted = ink(view_of(r"$$\boxed{\overline{AB} \frac{\color{blue}{x}}{\sqrt{2}}}$$"))
    assert len(painted) > 20
    assert np.abs(painted - QColor(colors().ink).getRgb()[:3]).max() < 4


def test_a_formula_is_drawn_afresh_for_a_denser_screen(qapp, monkeypatch):
    view = view_of(r"$$\sum_k x_k$$")
    stretched = ink(view, 3)[0]
    monkeypatch.setattr(view, "devicePixelRatioF", lambda: 3.0)
    sharp = ink(view, 3)[0]
    assert sharp.sum() == pytest.approx(stretched.sum(), rel=0.1)
    assert (sharp > 250).sum() > 1.5 * (stretched > 250).sum()


def test_a_wide_formula_breaks_then_shrinks_then_shows_its_source(qapp):
    terms = " + ".join(f"(a+b)^{n}" for n in range(8))
    view = view_of(f"$${terms}$$", width=900)
    whole, height = ink(view)[0].sum(), view.height()
    assert settle(view, 200).height() > 2 * height
    assert ink(view)[0].sum() == pytest.approx(whole, rel=0.01)
    source = rf"$$\frac{{{terms}}}{{2}}$$"
    view = view_of(source, width=900)
    whole, wide = ink(view)[0].sum(), np.count_nonzero(ink(view)[0].max(axis=0))
    shrunk = ink(settle(view, round(0.8 * wide)))[0].sum()
    assert shrunk == pytest.approx(0.64 * whole, rel=0.08)
    assert settle(view, 150).toPlainText() == source
    assert settle(view, 900).toPlainText() == PICTURE


def test_no_source_flashes_by_and_no_formula_goes_away_while_streaming(qapp):
    text = (
        "Let $a_1 * b$ and \\(\\alpha + 1\\) be $2x + 1$:\n$$\\frac{a}{b}$$\n\n- so\n"
        "  \\[\n  x\n  - y\n  \\]\n\n| f | g |\n|-|-|\n| $|x|$ | $ y $ |\n\n"
        "\\begin{align}\na &= b\n\\end{align}\nDone."
    )
    view, counts = TextView("Reply"), []
    for end in range(len(text)):
        view.show_text(text[:end], finished=False)
        QApplication.processEvents()
        if not text[:end].endswith(tuple("\\begin"[:size] for size in range(2, 7))):
            assert not re.search(r"[$\\{_]", view.toPlainText()), text[:end]
        counts.append(view.toPlainText().count(PICTURE))
    assert counts == sorted(counts) and counts[-1] == 8


@pytest.mark.parametrize("text", ["It costs $5 and more", "Set $HOME and go", "```\n$x + ", "`$a"])
def test_words_after_a_dollar_are_not_held_back(text):
    streamed = BlockStream()
    streamed.update(text, finished=False)
    assert streamed.blocks == parse(text).blocks


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r"\begin{equation} x \label{a} \end{equation}", "x"),
        (r"\begin{align} a &= b \nonumber \\ \end{align}", r"\begin{aligned}a&=b\end{aligned}"),
        ("50% + x", r"50\% + x"),
        ("12,000", "12{,}000"),
        (r"x \tag{1}", r"x \qquad \text{(1)}"),
    ],
)
def test_tex_is_taken_as_models_mean_it(written, meant):
    assert typeset(written) == typeset(meant) is not None


def test_text_in_a_formula_stays_text():
    assert typeset(r"\text{<image href='a'/> & b}").shapes.count("<path") == 18
    assert re.findall(">(.)</text>", typeset(r"\text{速度}").shapes) == ["速", "度"]


def test_a_selection_and_the_row_follow_a_formula_that_arrives_late(launch):
    app = launch(r"Pick these words $\dfrac{\dfrac{91}{7}}{\dfrac{13}{17}}$ here")
    app.ask("Hi")
    row = app.row(-1)
    cursor = row.body.document().find("here")
    row.body.setTextCursor(cursor)
    app.wait(lambda: row.body.is_settled)
    assert row.body.textCursor().selectedText() == "here"
    assert row.body.height() >= row.body.document().size().height() > 60
    assert row.footer.y() > row.body.geometry().bottom()
