"""Texts that are costly to parse or to lay out, each as an opening and a piece that repeats."""

from rushlight.ui.markdown.words import read_words

LONGEST_MESSAGE = 1_000_000


def table_head(columns):
    return "|h" * columns + "|\n" + "|-" * columns + "|\n"


REPORTED = {
    "200 header cells, 300 lines of x": table_head(200) + "x\n" * 300,
    "20 columns, 1,000 rows": table_head(20) + ("|cell" * 20 + "|\n") * 1000,
    "A word of 500,000 letters": "a" * 500_000,
    "200,000 opening brackets": "[" * 200_000,
}
REPEATED = {
    "Prose": ("", "The tide comes in twice a day, and goes out again. " * 6 + "\n\n"),
    "One word": ("", "a"),
    "Short lines": ("", "x\n"),
    "List items": ("", "- x\n"),
    "Nested lists": ("", "- " * 12 + "x y z " * 20 + "\n"),
    "Rows": (table_head(6), "|one two" * 6 + "|\n"),
    "Wide rows": (table_head(30), "|Donaudampfschiff" * 30 + "|\n"),
    "Fences": ("", "```c\nx\n```\n"),
    "Words as C": ("```c\n", "int a " * 300 + "\n"),
    "Links": ("", "[a](http://a.b) ![["),
    "Emphasis": ("", "*a*`b`"),
    "Two directions": ("", "aש"),
    "Many scripts": ("", "".join(map(chr, range(0x370, 0xD000, 37))) + "\n\n"),
    "Emoji and marks": ("", "👩\u200d👩e\u0301\u0301\t"),
    "Formulas": ("", "$a+b$ " * 40 + "\n\n"),
    "Deep formulas": ("", "$$" + "\\frac{1}{" * 60 + "x" + "}" * 60 + "$$\n\n"),
    "Large matrices": (
        "",
        "$$\\begin{pmatrix}" + ("1&" * 19 + "1\\\\") * 20 + "\\end{pmatrix}$$\n\n",
    ),
}


def repeated(opening, piece, length=LONGEST_MESSAGE):
    return (opening + piece * (length // len(piece) + 1))[:length]


def heaviest_formatted(opening, piece):
    """To within 3%, the longest such text that is still shown as Markdown."""

    def is_formatted(length):
        text = "*a*\n\n" + repeated(opening, piece, length)
        return plain_words(text).startswith("a")

    low, high = 64, 1 << 18
    while high > 1.03 * low:
        middle = round((low * high) ** 0.5)
        low, high = (middle, high) if is_formatted(middle) else (low, middle)
    return repeated(opening, piece, low)


def plain_words(markdown):
    steps = read_words(markdown)
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value
