"""The longest that a message with very many or very large parts holds the window, and Find too.

Each is streamed or stored, opened, resized, unfolded and searched in the real window, with
SmolLM2-135M chosen but never asked. Give it a display, such as `xvfb-run -a`.
"""

import argparse
import gc
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication, QPushButton

from benchmarks.window import Session, add_chat
from rushlight.chat.messages import Round, RoundUpdate, Timings, ToolInvocation, TurnReply
from rushlight.chat.reading import SourcePassage
from rushlight.chat.tools.tool import ToolCall
from rushlight.cli.models import pull_with_progress
from rushlight.media.attach import attach_bytes
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder
from rushlight.ui.controls.theme import Theme
from rushlight.ui.markdown.view import TextView
from rushlight.ui.session.preferences import Preferences

LIMIT_MS, MANY = 200, 2000
HUGE = "word " * 200_000


def use(argument, result="A word.", name="calculator"):
    return ToolInvocation(ToolCall(name, {"expression": argument}), "done", result)


REPLIES = {
    "2,000 calls in one round": [Round(uses=tuple(use(str(n)) for n in range(MANY)))],
    "2,000 rounds": [Round("A **word**.", "A word.", (use(str(n)),)) for n in range(MANY)],
    "A call of 3 MB": [Round(uses=(use(HUGE, HUGE, name=HUGE),))],
}


def write_rounds(rounds, *turn, **options):
    """Stands in for the service's `respond`, with tools that answer as fast as they can."""
    for index, written in enumerate(rounds):
        uses = [ToolInvocation(each.call) for each in written.uses]
        yield RoundUpdate(index, replace(written, uses=tuple(uses)))
        for number, done in enumerate(written.uses):
            uses[number] = done
            yield RoundUpdate(index, replace(written, uses=tuple(uses)))
    yield TurnReply("Done.", "", "stop", (), (), Timings(), 0, rounds=tuple(rounds))


def add_sources(store, chat):
    sources = tuple(SourcePassage("a.pdf", f"A word {n}.", n + 1) for n in range(MANY))
    store.add_message(chat, None, "assistant", "A word.", sources=sources)


def add_attachments(store, chat):
    files = tuple(attach_bytes(b"word %d" % n, f"{n}.txt") for n in range(MANY))
    store.add_message(chat, None, "user", "A word.", attachments=files)


def add_versions(store, chat):
    for number in range(MANY):
        store.add_message(chat, None, "user", f"A word {number}.")


def add_long_reply(store, chat):
    store.add_message(chat, None, "assistant", "A **word** or two, and `more`.\n\n" * 1500, HUGE)


STORED = {
    "2,000 sources": add_sources,
    "2,000 attachments": add_attachments,
    "2,000 versions": add_versions,
    "1 MB of reasoning": add_long_reply,
}


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def turn_the_loop():
    QApplication.processEvents()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def longest_turn(session, *steps):
    """In ms, of those that the steps and all that they put off take."""
    page, turns = session.page, []

    def is_busy():
        views = (each for each in page.findChildren(TextView) if each.isVisible())
        working = session.workspace.turns.current or page.find_bar.finder.is_counting
        return working or not all(view.is_settled for view in views)

    for step in steps:
        turns.append(timed(step))
        idle_turns = 0
        while idle_turns < 3:
            turns.append(timed(turn_the_loop))
            idle_turns = 0 if is_busy() else idle_turns + 1
            time.sleep(0.001)
    return 1000 * max(turns)


def handle(session, chat):
    window, page, bar = session.window, session.page, session.page.find_bar

    def unfold():
        for each in page.findChildren(QPushButton):
            if each.isVisible() and each.text().startswith("Show all"):
                each.click()

    longest_turn(session, window.commands.new)
    yield longest_turn(session, partial(page.open, chat))
    yield longest_turn(session, unfold)
    yield longest_turn(session, *(partial(window.resize, wide, 780) for wide in (700, 900, 1160)))
    typing = (partial(bar.box.setText, text) for text in ("o", "word"))
    yield longest_turn(session, bar.open, *typing, *[partial(bar.step, -1)] * 3, bar.dismiss)


def cases(session):
    store = session.workspace.store
    for name, rounds in REPLIES.items():
        session.workspace.host.service.respond = partial(write_rounds, rounds)
        streamed = longest_turn(session, partial(session.begin, "Go.", {}))
        assert session.page.conversation.last().rounds == tuple(rounds)
        yield name, [streamed, *handle(session, session.page.chat_id)]
    for name, add in STORED.items():
        with store.transaction():
            add(store, chat := store.create_chat())
        yield name, [None, *handle(session, chat)]
    yield "2,000 messages", [None, *handle(session, add_chat(store, MANY))]


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    library = ModelLibrary(data_folder())
    model = pull_with_progress(library, "smollm2-135m")
    theme, longest = Theme(QApplication([]), "light"), 0
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "models").symlink_to(library.folder)
        Preferences(model=model.name, write_titles=False).write(home)
        session = Session(home, theme)
        gc.freeze()  # As `rushlight` does at this point.
        with session:
            before = psutil.Process().memory_info().rss
            steps = "Stream", "Open", "Unfold", "Resize", "Find", "+MB"
            print(f"{'The longest turn, ms':26}" + "".join(f"{step:>8}" for step in steps))
            for name, figures in cases(session):
                grown = (psutil.Process().memory_info().rss - before) / 1e6
                cells = ("" if each is None else f"{each:.0f}" for each in (*figures, grown))
                print(f"{name:26}" + "".join(f"{cell:>8}" for cell in cells), flush=True)
                longest = max(longest, *filter(None, figures))
    print(f"<= {LIMIT_MS} ms: {'met' if longest <= LIMIT_MS else 'MISSED'}")
    return 0 if longest <= LIMIT_MS else 1


if __name__ == "__main__":
    raise SystemExit(main())
