"""Loops are noticed soon and cut back to their first copy. Honest repetition runs to its end."""

import json
import random
from pathlib import Path

import pytest

from rushlight.chat.repeats import RepeatWatch, without_repeats

OPENING = "Tides come from the Moon's pull. The Sun adds a little.\n\n"
SENTENCE = "The water rises twice a day."
PARAGRAPH = " ".join(f"Harbour number {n} has a range of {n + 2} metres." for n in range(14))
DOUBTS = [
    "Wait, let me check that again.",
    "So the answer would be 391.",
    "But that does not match the first result.",
    "Maybe I made a mistake somewhere.",
]


def stopped_at(text, *asked):
    watch = RepeatWatch(asked or ["Explain the tides of 2024."])
    steps = range(0, len(text), 4)
    return next((text[: at + 4] for at in steps if watch.push(text[at : at + 4])), None)


@pytest.mark.parametrize(
    ("loop", "first", "most"),
    [
        (f"{SENTENCE} " * 200, SENTENCE, 700),
        (f"{PARAGRAPH}\n\n" * 20, PARAGRAPH, 2200),
        ("".join(f"{n}. {SENTENCE}\n" for n in range(1, 300)), f"1. {SENTENCE}", 700),
        ("潮汐是由月球引起的。" * 300, "潮汐是由月球引起的。", 700),
        ("It is " + "very " * 900, "It is very", 700),
    ],
    ids=["a sentence", "a paragraph", "a numbered item", "Chinese", "a word"],
)
def test_a_loop_is_stopped_and_cut_back(loop, first, most):
    written = stopped_at(OPENING + loop)
    assert len(written) < most
    assert without_repeats(written) == OPENING + first


def test_the_same_doubts_in_any_order_are_a_loop():
    shuffled = random.Random(1).choices(DOUBTS, k=400)
    written = stopped_at(OPENING + " ".join(shuffled), "What is 17 times 23, or 1700 times 2300?")
    kept = without_repeats(written)
    assert len(written) < 2000 and len(kept) < 600
    assert all(doubt in kept for doubt in DOUBTS)


@pytest.mark.parametrize(
    "loop", ["```python\n" + "print('again')\n" * 2000, "| a | b |\n" * 2000, "!" * 20_000]
)
def test_code_or_a_table_that_never_ends_is_stopped_at_last(loop):
    assert 6000 <= len(stopped_at(OPENING + loop)) < 6200


CHORUS = "Roll on, roll on, you grey old sea,\nAnd bring my sailor home to me.\n" * 2
HONEST = {
    "a blank timetable": (
        "| Mon | Tue | Wed |\n|---|---|---|\n" + "| free | free | free |\n" * 96,
        "",
    ),
    "a matrix": ("[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],\n" * 64, ""),
    "code": ("```asm\n" + "    add eax, ebx\n" * 256 + "```", ""),
    "JSON": (json.dumps([{"name": "", "done": False}] * 80, indent=2), ""),
    "a song": ("".join(f"Verse {n} tells of wave {n * n}.\n\n{CHORUS}\n" for n in range(30)), ""),
    "a times table": ("".join(f"{n} times 7 is {n * 7}.\n" for n in range(500)), ""),
    "counting": ("".join(f"{n}.\n" for n in range(2000)), ""),
    "lines": ("I will not talk in class.\n" * 100, "Write 'I will not talk in class' 100 times"),
    "in words": (f"{SENTENCE}\n" * 100, "Say something about the sea a hundred times."),
    "a thousand": ("hello " * 1000, "Say hello 1,000 times"),
    "in German": ("Ich bin brav.\n" * 80, "Schreibe einen Satz 80 Mal."),
    "in Chinese": ("我爱学习。" * 200, "把一句话写200遍"),
    "a list": ("".join(f"{n}. To be decided\n" for n in range(1, 81)), "A blank agenda, 1 to 80"),
    "a translation": ("La mer est calme ce soir.\n" * 40, "The sea is calm tonight.\n" * 40),
    "a long table": ("| none | none | none |\n" * 400, "A table with 400 empty rows"),
}


@pytest.mark.parametrize(("text", "asked"), HONEST.values(), ids=HONEST)
def test_honest_repetition_is_left_alone(text, asked):
    assert stopped_at(OPENING + text, asked) is None


def test_a_request_for_ten_copies_does_not_excuse_a_thousand():
    assert len(stopped_at(f"{SENTENCE}\n" * 1000, "Say it 30 times")) < 50 * len(SENTENCE)


def test_the_manual_and_the_source_are_not_loops():
    root = Path(__file__).parents[2]
    for name in ("docs/commands.md", "docs/window.md", "app/rushlight/engine/sampling.py"):
        assert stopped_at((root / name).read_text(encoding="utf-8")[:12_000]) is None
