"""How quick the window is: launch, streaming, a long code block, a long chat and a large photo.

It runs the real window on a scratch data folder, with SmolLM2-135M from your own (installed if
need be). Give it a display, such as `xvfb-run -a`, or painting is not the real thing.
With `--model`, it measures only that model's decode speed against the raw runner.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from threading import Event

import numpy as np
from PIL import Image
from PySide6.QtCore import QAbstractEventDispatcher, QEvent, QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from rushlight.chat.messages import TextDelta, Timings, TurnReply
from rushlight.cli.models import pull_with_progress
from rushlight.history.records import ChatSettings
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder
from rushlight.service.drafting import Drafting
from rushlight.ui.controls.theme import Theme
from rushlight.ui.session.preferences import Preferences
from rushlight.ui.window import MainWindow

PROMPT = "Write a long guide to Python's dictionaries, with lists and code."
TOKENS, END_TOKEN = 400, 2
ROUNDS = 5
DECODE_S, REPLY_S = 85, 8

# The `rushlight` command itself, which reports once its first frame has been painted.
LAUNCH = """
import os, sys, time
from rushlight.cli.main import main
from rushlight.ui.window import MainWindow
def report(window):
    print(time.time(), "rushlight.engine._native" in sys.modules, flush=True)
    os._exit(0)
MainWindow._finish_starting = report
main()
"""

REPLY = """Here is **step {0}**, with `inline code` and a [link](https://example.com).

1. First, gather what you need, and check that nothing on the list is missing.
2. Then run this:

```python
for number in range({0}):
    print("step", number)
```
"""


class Session:
    """An open window with its model loaded."""

    def __init__(self, home, theme):
        self.window = MainWindow(
            home, Preferences(model=Preferences.read(home).model, write_titles=False), theme
        )
        self.workspace, self.page = self.window.workspace, self.window.page

    def __enter__(self):
        self.window.show()
        while not self.workspace.host.is_ready:
            run_until(self.workspace.host.changed)
        return self

    def __exit__(self, *error):
        self.window.close()
        self.window.shut_down()
        self.window.deleteLater()
        settle()

    def begin(self, text, sampling):
        self.window.commands.new()
        self.workspace.store.hold_settings(self.page.chat_id, ChatSettings(sampling=sampling))
        self.page.composer.input.set_text(text)
        self.page.send()

    def ask(self, text, sampling):
        self.begin(text, sampling)
        run_until(self.workspace.turns.ended)
        return self.page.conversation.last()


def write_code(*turn, **options):
    """Stands in for the service's `respond`, to write 1,000 lines of code at a steady pace."""
    lines = ["```python\n"]
    lines += (f'total = add(total, "item {n:04}", {n % 10})  # a note\n' for n in range(1000))
    for line in lines:
        time.sleep(0.02)
        yield TextDelta("content", line)
    yield TurnReply("".join(lines), "", "stop", (), (), Timings(), 0)


def run_until(signal):
    loop = QEventLoop()
    signal.connect(loop.quit)
    loop.exec()


def timed_turns(goes_on):
    """Turns the event loop by hand. Gives the milliseconds of each turn that had work to do."""
    dispatcher = QAbstractEventDispatcher.instance()
    while goes_on():
        time.sleep(0.002)
        began = time.perf_counter()
        if dispatcher.processEvents(QEventLoop.ProcessEventsFlag.AllEvents):
            yield 1000 * (time.perf_counter() - began)


def settle():
    for _ in range(3):
        QApplication.processEvents()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def rushlight(home, *arguments):
    # An installed copy has its bytecode, whatever this shell says about writing any.
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(home / "bytecode")}
    environment = os.environ | bytecode | {"RUSHLIGHT_HOME": str(home)}
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)


def launch(home, theme):
    with Session(home, theme) as session:
        session.page.open(add_chat(session.workspace.store, 20))
    seconds = []
    rushlight(home, "-c", LAUNCH)
    for _ in range(ROUNDS):
        began = time.time()
        painted, had_runtime = rushlight(home, "-c", LAUNCH).split()
        assert had_runtime == "False", "The runtime was loaded before the first paint."
        seconds.append(float(painted) - began)
    yield "Launch to first paint, s", statistics.median(seconds), "<=", 1


def streaming(home, theme):
    sampling = {"seed": 1, "max_tokens": TOKENS, "banned_tokens": [END_TOKEN]}
    flags = "--seed", "1", "--max-tokens", str(TOKENS), "--banned-tokens", str(END_TOKEN)
    turns, speeds, shares = [], [], []
    with Session(home, theme) as session:
        name = session.workspace.host.model.name
        for _ in range(ROUNDS):
            printed = rushlight(
                home, "-m", "rushlight", "chat", "-m", name, "--json", *flags, PROMPT
            )
            command_line = json.loads(printed)
            began, busy = time.perf_counter(), time.thread_time()
            made = session.ask(PROMPT, sampling).generation
            shares.append(100 * (time.thread_time() - busy) / (time.perf_counter() - began))
            assert list(made.tokens) == command_line["tokens"]
            speeds.append(
                (made.timings.decode_tokens_per_s, command_line["timings"]["decode_tokens_per_s"])
            )
        for _ in range(2):
            session.begin(PROMPT, sampling)
            turns += timed_turns(lambda: session.workspace.turns.current)
    yield "Event-loop turn, 99th percentile, ms", statistics.quantiles(turns, n=100)[98], "<=", 16
    yield "  median, ms", statistics.median(turns), None, None
    yield f"  longest of {len(turns):,}, ms", max(turns), None, None
    yield "The window's own thread, % of a core", statistics.median(shares), None, None
    in_window, on_command_line = map(statistics.median, zip(*speeds, strict=True))
    yield "Decode in the window, tokens/s", in_window, None, None
    yield "Decode on the command line, tokens/s", on_command_line, None, None
    yield "  ratio, median of pairs", statistics.median(a / b for a, b in speeds), ">=", 0.9


def raw_decode(host, prompt, options, count):
    """The runner and the sampler alone, while the window's event loop stands still."""
    with host.service.use(host.model, Event(), cache="raw") as chat:
        runner, sampler = chat.runner, chat.model.make_sampler(options, 1, prompt)
        list(runner.prefill(prompt[runner.reuse(prompt) :], Event()))
        began = time.perf_counter()
        *tokens, _ = runner.generate(sampler, (), Event(), count)
        return tokens, (count - 1) / (time.perf_counter() - began)


def decode(home, theme):
    """Each reply against the raw runner, which writes the same tokens just before and after it."""
    with Session(home, theme) as session:
        workspace, page = session.workspace, session.page
        host, store = workspace.host, workspace.store
        host.service.drafting = Drafting(enabled=False)  # The raw runner has no drafts either.
        # An earlier reply fills the view, so that each new line scrolls it.
        chat_id = store.create_chat()
        asked = store.add_message(chat_id, None, "user", "Count to twenty.")
        counted = store.add_message(
            chat_id, asked.id, "assistant", "\n\n".join(map(str, range(1, 21)))
        )
        store.add_message(chat_id, counted.id, "user", PROMPT)
        page.open(chat_id)
        with host.service.use(host.model, Event(), cache="raw") as chat:
            sampling = {"seed": 1, "banned_tokens": list(chat.model.end_ids), "max_tokens": 8}
            page.settings.change(sampling=sampling, thinking=False)
            request = workspace.turns.prepare(chat_id, store.branch(chat_id))[1](Event())
            *_, trial = chat.respond(request, Event())
        count = max(16, min(TOKENS, round(REPLY_S * trial.timings.decode_tokens_per_s)))
        page.settings.change(sampling=sampling | {"max_tokens": count})
        raw = partial(raw_decode, host, trial.prompt_tokens, request.sampling, count)
        deadline, rounds = time.perf_counter() + DECODE_S, []
        tokens, before = raw()
        while time.perf_counter() < deadline - REPLY_S:
            settle()
            began, busy = time.perf_counter(), time.thread_time()
            page.conversation.regenerate(page.conversation.last())
            run_until(workspace.turns.ended)
            share = 100 * (time.thread_time() - busy) / (time.perf_counter() - began)
            made = page.conversation.last().generation
            assert list(made.tokens) == tokens
            settle()
            _, after = raw()
            rounds.append((made.timings.decode_tokens_per_s, (before + after) / 2, share))
            before = after
    in_window, alone, share = map(statistics.median, zip(*rounds, strict=True))
    ratios = [100 * window / runner for window, runner, _ in rounds]
    yield f"Decode in the window, {count} tokens, tokens/s", in_window, None, None
    yield "Decode by the raw runner, tokens/s", alone, None, None
    yield f"  %, median of {len(ratios)} replies", statistics.median(ratios), ">=", 97
    yield "  lowest", min(ratios), None, None
    yield "  highest", max(ratios), None, None
    yield "The GUI thread, % of a core", share, None, None


def code_block(home, theme):
    clock = []
    with Session(home, theme) as session:
        session.workspace.host.service.respond = write_code
        session.workspace.turns.progressed.connect(lambda: clock.append(time.thread_time()))
        session.ask("Write code.", {})
    costs = [1000 * (after - before) for before, after in pairwise(clock)]
    tenth = len(costs) // 10
    # The view is not yet full in the first tenth, so it has less to paint.
    early, late = statistics.mean(costs[tenth : 2 * tenth]), statistics.mean(costs[-tenth:])
    yield "Update at lines 100 to 200 of code, CPU ms", early, None, None
    yield "Update at lines 900 to 1,000, CPU ms", late, None, None
    yield "  ratio", late / early, "<=", 1.25


def add_chat(store, length):
    with store.transaction():
        chat, parent = store.create_chat(), None
        for number in range(length // 2):
            parent = store.add_message(chat, parent, "user", f"What is step {number}?").id
            parent = store.add_message(chat, parent, "assistant", REPLY.format(number)).id
    return chat


def long_chat(home, theme):
    with Session(home, theme) as session:
        window, page, store = session.window, session.page, session.workspace.store
        bar = page.conversation.view.verticalScrollBar()

        def scroll(chat):
            for _ in range(16):
                bar.setValue(bar.value() - 100)
                settle()

        def resize(chat):
            for width in (*range(1000, 700, -30), 1160):
                window.resize(width, window.height())
                settle()

        steps = {"Open": page.open, "Scroll": scroll, "Resize": resize}
        chats, blank = (
            {length: add_chat(store, length) for length in (20, 2000)},
            store.blank_chat(),
        )
        costs = {(name, length): [] for name in steps for length in chats}
        for _ in range(2 * ROUNDS):
            for length, chat in chats.items():
                page.open(blank)
                settle()
                for name, step in steps.items():
                    began = time.thread_time()
                    step(chat)
                    settle()
                    costs[name, length].append(1000 * (time.thread_time() - began))
    for name in steps:
        short, long = (statistics.median(costs[name, length]) for length in chats)
        yield (
            f"{name}: {long:.0f} CPU ms for 2,000 messages, {short:.0f} for 20",
            long / short,
            "<=",
            2,
        )


def photo(home, theme):
    file = home / "photo.jpg"
    grain = np.random.default_rng(0).integers(256, size=(1500, 2000, 3), dtype=np.uint8)
    Image.fromarray(grain).resize((8000, 6000)).save(file, quality=90)
    with Session(home, theme) as session:
        session.window.commands.new()
        settle()
        attached, chips = session.page.attached, session.page.composer.strip
        began = time.perf_counter()
        QTimer.singleShot(0, lambda: attached.add_files([file]))
        # The gaps between ticks also count the time spent waiting for the other thread's GIL.
        ticks = [began]
        while not (chips.buttons and chips.buttons[0].thumbnail):
            time.sleep(0.001)
            QApplication.processEvents()
            ticks.append(time.perf_counter())
    megabytes = file.stat().st_size / 1e6
    yield (
        f"Attach 48 megapixels ({megabytes:.0f} MB) to thumbnail, s",
        ticks[-1] - began,
        None,
        None,
    )
    longest = 1000 * max(after - before for before, after in pairwise(ticks))
    yield "  longest stall of the window, ms", longest, "<=", 100


def report(wanted, model_name=None):
    """Runs each part, prints its figures, and gives the exit status."""
    library = ModelLibrary(data_folder())
    model = pull_with_progress(library, model_name or "smollm2-135m")
    theme, missed = Theme(QApplication([]), "light"), 0
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "models").symlink_to(library.folder)
        Preferences(model=model.name).write(home)
        for part in wanted:
            for name, value, relation, target in part(home, theme):
                met = not relation or (value <= target if relation == "<=" else value >= target)
                verdict = f"  {relation} {target}: {'met' if met else 'MISSED'}" if relation else ""
                print(f"{name:56}{value:8.2f}{verdict}", flush=True)
                missed += not met
    return 1 if missed else 0


def main():
    parts = {part.__name__: part for part in (launch, streaming, code_block, long_chat, photo)}
    parser = argparse.ArgumentParser(description=__doc__)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--only", choices=parts)
    which.add_argument("--model", help="a name as for `rushlight models pull`")
    chosen = parser.parse_args()
    wanted = [decode] if chosen.model else [parts[chosen.only]] if chosen.only else parts.values()
    return report(wanted, chosen.model)


if __name__ == "__main__":
    raise SystemExit(main())
