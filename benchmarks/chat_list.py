"""How smooth the sidebar is with 5,000 chats, beside the same steps with 50.

Each step is timed with the painting that follows it. Give it a display, such as `xvfb-run -a`.
"""

import random
import statistics
import string
import tempfile
import time
from contextlib import closing
from pathlib import Path

from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from rushlight.chat.messages import Message
from rushlight.history.database import Database
from rushlight.history.inserting import NewChat, NewMessage, insert_chat
from rushlight.history.store import FILE_NAME, Store
from rushlight.ui.controls.theme import Theme
from rushlight.ui.session.preferences import Preferences
from rushlight.ui.window import MainWindow

COUNTS, FOLDERS, MESSAGES, WORDS = (50, 5000), 10, 6, 40
REPEATS, SCROLL_STEPS, THREE_YEARS_S = 9, 300, 3 * 365 * 86400


def fill(home, count):
    """A fifth of the chats are in folders."""
    draw = random.Random(0)
    words = ["".join(draw.choices(string.ascii_lowercase, k=6)) for _ in range(3000)]
    with closing(Database(home / FILE_NAME)) as database, database.transaction():
        store = Store(database, home)
        folders = [store.folders.create(f"Folder {number}") for number in range(FOLDERS)]
        for number in range(count):
            when = time.time() - draw.uniform(0, THREE_YEARS_S)
            roles = ("user", "assistant") * (MESSAGES // 2)
            bodies = (Message(role, " ".join(draw.choices(words, k=WORDS))) for role in roles)
            messages = [
                NewMessage(key, key - 1 or None, each, when) for key, each in enumerate(bodies, 1)
            ]
            folder = None if number % 5 else draw.choice(folders)
            list(insert_chat(store, NewChat(messages, folder_id=folder)))


def timed(step):
    began = time.perf_counter()
    step()
    for _ in range(2):
        QApplication.processEvents()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    return 1000 * (time.perf_counter() - began)


def measure(window):
    sidebar, commands, undo = window.sidebar, window.commands, window.workspace.undo
    view, bar = sidebar.list, sidebar.list.verticalScrollBar()
    ids = list(view.chats.row_of_chat)

    def search(text):
        sidebar.search.setText(text)
        sidebar.refresh()

    def median(step, then=lambda: None):
        times = [(timed(lambda turn=turn: step(turn)), timed(then))[0] for turn in range(REPEATS)]
        return statistics.median(times)

    def delete_all(_):
        commands.delete(*ids)

    draw = random.Random(1)
    scrolls = [
        timed(lambda: bar.setValue(draw.randint(0, bar.maximum()))) for _ in range(SCROLL_STEPS)
    ]
    return {
        "Scroll to anywhere (99th percentile)": statistics.quantiles(scrolls, n=100)[-1],
        "Refresh with no change": median(lambda _: sidebar.refresh()),
        "Open a chat": median(lambda turn: window.page.open(ids[turn])),
        "Pin a chat": median(lambda turn: commands.toggle_pin(ids[-1 - turn])),
        "Collapse or expand a folder": median(lambda _: commands.folders.toggle(1)),
        "Search for one letter": median(lambda _: search("a"), lambda: search("")),
        "Select all": median(lambda _: view.selectAll(), view.end_selecting),
        "Delete all": median(delete_all, undo.undo),
    }


def main():
    theme, results = Theme(QApplication([]), "light"), {}
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as folder:
            fill(home := Path(folder), count)
            window = MainWindow(home, Preferences(), theme)
            window.show()
            while not window.picker.has_looked:
                QApplication.processEvents()
            results[count] = measure(window)
            window.close()
            window.shut_down()
    few, many = (results[count] for count in COUNTS)
    print(f"{'Median, in ms':38}{COUNTS[0]:>8,}{COUNTS[1]:>8,}   ratio")
    for name in few:
        print(f"{name:38}{few[name]:8.1f}{many[name]:8.1f}{many[name] / few[name]:8.1f}")


if __name__ == "__main__":
    main()
