"""How long odd messages hold the window, and how smoothly formulas stream.

It runs the real window as `window.py` does, with a script in place of the model's words.
Run it as `xvfb-run -a python -m benchmarks.replies`.
"""

import argparse
import statistics
import time
from functools import partial

from PySide6.QtWidgets import QApplication, QPushButton

from benchmarks.window import Session, report, settle, timed_turns
from rushlight.chat.messages import (
    Round,
    RoundUpdate,
    TextDelta,
    Timings,
    ToolCall,
    ToolInvocation,
    TurnReply,
)
from rushlight.ui.markdown.view import TextView
from rushlight.ui.transcript.reasoning import ReasoningBlock
from tests.support.odd_messages import (
    LONGEST_MESSAGE,
    REPEATED,
    REPORTED,
    heaviest_formatted,
    repeated,
)

BURSTS, CALLS = 4, 2000
TOKENS_PER_S, CHARACTERS_PER_TOKEN = 100, 3

LESSON = r"""### Step {0}

For $a_{{{0}}} \ne 0$, the roots of \(a_{{{0}}}x^2 + bx + {0} = 0\) cost $5 to find:

$$x = \frac{{-b \pm \sqrt{{b^2 - {0}a}}}}{{2a}}$$

- Their sum is $-b/a_{{{0}}}$, and so
\[
\sum_{{k=1}}^{{{0}}} k^2 = \int_0^{{{0}}} f(t)\,dt
+ \begin{{pmatrix}} 1 & {0} \\ 0 & 1 \end{{pmatrix}}
\]

"""


def write(reasoning, content, size, pause, *turn, **options):
    """Stands in for the service's `respond`."""
    for kind, text in (("reasoning", reasoning), ("content", content)):
        for start in range(0, len(text), size):
            yield TextDelta(kind, text[start : start + size])
            time.sleep(pause)
    yield TurnReply(content, reasoning, "stop", (), (), Timings(), 0)


def call_tools(*turn, **options):

    for index in range(CALLS):
        use = ToolInvocation(ToolCall("add", {"a": index}), "done", str(index))
        yield RoundUpdate(index, Round(uses=(use,)))
    yield TurnReply("Done.", "", "stop", (), (), Timings(), 0)


def longest_turn(session, action):
    """In ms: the action itself, and each turn of the loop until all that is in sight is there."""

    def is_busy():
        views = (view for view in session.page.findChildren(TextView) if view.isVisible())
        is_working = session.workspace.turns.current or session.workspace.store.backlog
        return is_working or not all(view.is_settled for view in views)

    turns = []
    for step in (action, QApplication.processEvents):
        began = time.perf_counter()
        step()
        turns.append(1000 * (time.perf_counter() - began))
    return max(*turns, *timed_turns(is_busy))


def unfold(session):
    for block in session.page.findChildren(ReasoningBlock):
        if block.isVisible() and not block.is_open:
            block.header.click()
    for button in session.page.findChildren(QPushButton):
        if button.isVisible() and button.text().startswith("Show all"):
            button.click()


def stalls(session, respond, question):
    """The longest turn while it streams, while its chat opens and unfolds, and in resizing."""
    window, page, store = session.window, session.page, session.workspace.store
    held = partial(longest_turn, session)
    session.workspace.host.service.respond = respond
    streams = held(lambda: session.begin("Go on.", {}))
    chat, reply = page.chat_id, page.conversation.last()
    window.commands.new()
    settle()
    streams = max(streams, held(lambda: store.add_message(chat, reply.id, "user", question)))
    opens, resizes = held(lambda: page.open(chat)), 0
    for key in (store.branch(chat)[-1], reply.id):
        for action in (partial(page.conversation.view.scroll_to, key), partial(unfold, session)):
            opens = max(opens, held(action))
        for width in (740, 1160):
            resizes = max(resizes, held(partial(window.resize, width, window.height())))
    return streams, opens, resizes


def odd(cases, home, theme):
    with Session(home, theme) as session:
        session.window.show_settings(True)
        for name, text in cases:
            half = (text or "")[
                : LONGEST_MESSAGE // 2
            ]  # One for the reasoning, one for the answer.
            size = len(half) // BURSTS + 1
            respond = partial(write, half, half, size, 0.08) if text else call_tools
            times = stalls(session, respond, text or "Thanks.")
            detail = ", ".join(f"{each:.0f}" for each in times)
            yield f"{name} ({detail})", max(times), "<=", 200


def reported(home, theme):
    """In brackets: the longest turn in ms while it streams, opens and is resized."""
    return odd([*REPORTED.items(), (f"{CALLS:,} tool calls", None)], home, theme)


def heaviest(home, theme):
    """The most of each kind that is still formatted."""
    texts = ((name, heaviest_formatted(*parts)) for name, parts in REPEATED.items())
    return odd(((f"{name}, {len(text):,}", text) for name, text in texts), home, theme)


def longest(home, theme):
    """1,000,000 characters of each kind."""
    return odd(((name, repeated(*parts)) for name, parts in REPEATED.items()), home, theme)


def formulas(home, theme):
    """A reply with 100 formulas, none of them seen before, at 100 tokens a second."""
    text = "".join(map(LESSON.format, range(1, 21)))
    with Session(home, theme) as session:
        respond = partial(write, "", text, CHARACTERS_PER_TOKEN, 1 / TOKENS_PER_S)
        session.workspace.host.service.respond = respond
        session.begin("Solve it.", {})
        turns = list(timed_turns(lambda: session.workspace.turns.current))
        body = session.page.conversation.view.rows[session.page.conversation.last().id].body
        assert "\\" not in body.toPlainText(), "A formula was not set."
    yield "Event-loop turn, 99th percentile, ms", statistics.quantiles(turns, n=100)[98], "<=", 16
    yield f"  longest of {len(turns):,}, ms", max(turns), None, None


def main():
    parts = {part.__name__: part for part in (formulas, reported, heaviest, longest)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--kind", choices=REPEATED, nargs="+", help="for the last two parts")
    chosen = parser.parse_args()
    for name in REPEATED.keys() - (chosen.kind or REPEATED):
        del REPEATED[name]
    return report([parts[chosen.only]] if chosen.only else parts.values())


if __name__ == "__main__":
    raise SystemExit(main())
