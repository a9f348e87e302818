"""How long 5,000 chats take to import and export, and how the window bears it.

It writes a ChatGPT zip of made-up chats, and runs the commands and the real window on scratch data
folders. Give it a display, such as `xvfb-run -a`.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from itertools import accumulate
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from rushlight.history.database import Database
from rushlight.history.store import FILE_NAME, Store
from rushlight.ui.controls.theme import Theme
from rushlight.ui.session.preferences import Preferences
from rushlight.ui.window import MainWindow

TURNS, QUESTION_WORDS, ANSWER_WORDS = 5, 25, 150
CHATS_IN_A_PART = 1000
TICK_MS = 4


def write_export(path, count):
    """Words follow Zipf's law over 30,000 made-up ones. Each chat has one regenerated reply."""
    chance = random.Random(0)
    letters = "etaoinshrdlucmfwypvb"
    words = ["".join(chance.choices(letters, k=chance.randint(2, 8))) for _ in range(30_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def text(length):
        return " ".join(chance.choices(words, cum_weights=weights, k=length))

    def node(parent, role, length, moment):
        content = {"content_type": "text", "parts": [text(length)]}
        about = {"model_slug": "gpt-4o"} if role == "assistant" else {}
        message = {"author": {"role": role}, "create_time": moment, "content": content}
        return {"parent": parent, "message": message | {"metadata": about}}

    def chat(number):
        start, mapping = 1_700_000_000 + 9000 * number, {"a-1": {"message": None}}
        for turn in range(TURNS):
            mapping[f"q{turn}"] = node(f"a{turn - 1}", "user", QUESTION_WORDS, start + 9 * turn)
            mapping[f"a{turn}"] = node(f"q{turn}", "assistant", ANSWER_WORDS, start + 9 * turn + 2)
        mapping["other"] = node("q0", "assistant", ANSWER_WORDS, start + 1)
        return {"id": number, "title": text(4), "current_node": f"a{turn}", "mapping": mapping}

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for part, first in enumerate(range(0, count, CHATS_IN_A_PART)):
            chats = [chat(n) for n in range(first, min(count, first + CHATS_IN_A_PART))]
            archive.writestr(f"conversations-{part:03}.json", json.dumps(chats))
        return sum(entry.file_size for entry in archive.infolist())


def command(name, home, *arguments):
    began = time.perf_counter()
    result = subprocess.run(
        [sys.executable, "-m", "rushlight", "chats", *map(str, arguments)],
        env=os.environ | {"RUSHLIGHT_HOME": str(home)},
        capture_output=True,
        text=True,
        check=True,
    )
    print(f"{name}: {time.perf_counter() - began:.1f} s", flush=True)
    return result.stdout


def in_window(home, export, count):
    application = QApplication([])
    window = MainWindow(home, Preferences(), Theme(application, "light"))
    window.show()
    loop, ticks, moments, shown = QEventLoop(), QTimer(interval=TICK_MS), [], set()
    QTimer.singleShot(1000, loop.quit)
    loop.exec()
    ticks.timeout.connect(lambda: moments.append(time.perf_counter()))
    ticks.start()
    exchange, began = window.commands.exchange, time.perf_counter()
    exchange.import_paths([export])
    exchange.job.progressed.connect(shown.add)
    exchange.job.ended.connect(lambda: QTimer.singleShot(50, loop.quit))
    loop.exec()
    seconds, gaps = time.perf_counter() - began, 1000 * np.diff([began, *moments])
    window.close()
    window.shut_down()
    assert len(Store(Database(home / FILE_NAME), home).chats()) == count
    print(
        f"Import in the window: {seconds:.1f} s, with {len(shown)} steps of progress.\n"
        f"A {TICK_MS} ms timer waited {np.percentile(gaps, 99):.0f} ms at the 99th percentile, "
        f"and {gaps.max():.0f} ms at most"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chats", type=int, default=5000)
    parser.add_argument("--only", choices=["commands", "window"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home, export = Path(scratch, "home"), Path(scratch, "export.zip")
        size = write_export(export, options.chats)
        messages = options.chats * (2 * TURNS + 1)
        print(f"{options.chats:,} chats, {messages:,} messages, {size / 1e6:.0f} MB of JSON")
        if options.only != "window":
            command("Import", home, "import", export)
            command("The same again", home, "import", export)
            assert len(json.loads(command("List", home, "list", "--json"))) == options.chats
            command("Export", home, "export", Path(scratch, "out"))
        if options.only != "commands":
            in_window(Path(scratch, "window"), export, options.chats)


if __name__ == "__main__":
    main()
