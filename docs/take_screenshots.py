"""Takes the manual's pictures from a real conversation, in the light and the dark theme.

It runs the real window on a scratch data folder, with the model from your own (installed if need
be). Give it a display: `xvfb-run -a -s "-screen 0 2560x2400x24" python docs/take_screenshots.py`.
"""

import argparse
import os
import tempfile
from dataclasses import replace
from pathlib import Path

from PIL import Image, ImageQt
from PySide6.QtCore import QEventLoop, QSizeF, QTimer
from PySide6.QtGui import QPdfWriter, QTextDocument
from PySide6.QtWidgets import QApplication

from rushlight.cli.models import pull_with_progress
from rushlight.documents.readers.reader import attach_path
from rushlight.history.records import ToolSettings
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder
from rushlight.ui.controls.theme import Theme
from rushlight.ui.session.preferences import Preferences
from rushlight.ui.window import MainWindow

IMAGES = Path(__file__).parent / "images"
EARLIER_QUESTIONS = (
    "Three dinners for a busy week",
    "Why do we have tides?",
    "Write a haiku about winter",
    "What is a hash table?",
)
FOLDERS = {"Home": EARLIER_QUESTIONS[:1], "Study": EARLIER_QUESTIONS[1::2]}
FORMULAS = "State the quadratic formula, and solve x^2 - 5x + 6 = 0 with it. Be brief. Use LaTeX."
QUESTION = "What is 4321 * 8765?"
LEASE = (
    "This agreement lets the flat at 4 Mill Lane to the tenant for two years, from 1 March.",
    "The rent is 900 a month. It is due on the first day of each month, by bank transfer.",
    "The landlord may raise the rent once a year, by at most 3%, after two months' written notice. "
    "No rise may take effect in the first twelve months.",
    "The tenant may keep a cat. Any other animal needs the landlord's written consent.",
    "The landlord repairs the roof, the boiler and the wiring. The tenant looks after the garden.",
    "Either side may end the agreement after the first year, with three months' notice.",
)


def run_until(signal):
    loop = QEventLoop()
    signal.connect(loop.quit)
    loop.exec()


def pause(seconds):
    timer = QTimer(singleShot=True)
    timer.start(round(1000 * seconds))
    run_until(timer.timeout)


def ask(window, question, thinking=False, tools=(), **sampling):
    window.commands.new()
    window.page.settings.change(
        sampling={"seed": 1, **sampling}, thinking=thinking, tools=ToolSettings(tools)
    )
    say(window, question)


def say(window, question):
    window.page.composer.input.set_text(question)
    window.page.send()
    run_until(window.workspace.turns.ended)


def fill_folders(window):
    store = window.workspace.store
    for name, titles in FOLDERS.items():
        chat_ids = [chat.id for chat in store.chats() if chat.title in titles]
        window.commands.folders.move(chat_ids, store.folders.create(name))


def show_formulas(window):
    window.workspace.preference_editor.change(scheme="light")
    window.resize(1100, 680)
    ask(window, FORMULAS, max_tokens=220)
    pause(3)  # They are set in a child process.
    window.page.conversation.view.verticalScrollBar().setValue(0)


def show_inspector(window):
    """A second turn, so that part of its prompt comes from the cache."""
    window.workspace.preference_editor.change(scheme="light")
    window.resize(1100, 560)
    ask(window, "What is the capital of France?")
    say(window, "Describe it in two sentences.")
    window.inspect(window.page.conversation.last("assistant"))
    inspector = window.lab.pages["Reply"]
    while inspector.activity.is_busy:
        run_until(inspector.activity.changed)
    probabilities = [step.probability for step in inspector.inspection.steps]
    inspector.tokens.choose(probabilities.index(min(probabilities)))


def show_sources(window):
    path, pages = window.home / "Lease.pdf", QTextDocument()
    pages.setHtml("<p style='page-break-before: always'>".join(LEASE))
    pages.setPageSize(QSizeF(595, 842))  # With a size of its own, no page number is printed.
    pages.print_(QPdfWriter(str(path)))
    window.workspace.preference_editor.change(scheme="light")
    window.resize(1100, 680)
    window.commands.new()
    window.page.settings.change(sampling={"seed": 1}, thinking=False)
    window.page.attached.replace([replace(attach_path(path), way="search")])
    say(window, "When can the rent be raised, and by how much?")
    window.workspace.notices.clear("embedding")
    view = window.page.conversation.view
    view.bring_into_view(view.keys[-1]).sources.buttons[0].click()


def save(widget, path):
    pause(0.5)
    picture = ImageQt.fromqpixmap(widget.grab()).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(path, optimize=True)
    print(f"{path}: {path.stat().st_size / 1000:.0f} kB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm3-3b")
    library = ModelLibrary(data_folder())
    model = pull_with_progress(library, parser.parse_args().model)
    os.environ["QT_SCALE_FACTOR"] = "2"
    theme = Theme(QApplication([]), "light")
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "models").symlink_to(library.folder)
        window = MainWindow(home, Preferences(model=model.name, write_titles=False), theme)
        window.resize(1160, 620)
        window.show()
        while not window.workspace.host.is_ready:
            run_until(window.workspace.host.changed)
        for question in EARLIER_QUESTIONS:
            ask(window, question, max_tokens=8)
        fill_folders(window)
        ask(window, QUESTION, thinking=True, tools=("calculator",))
        hidden = window.page.conversation.view.verticalScrollBar().maximum()
        window.resize(window.width(), window.height() + hidden)
        for scheme in ("light", "dark"):
            window.workspace.preference_editor.change(scheme=scheme)
            save(window, IMAGES / f"chat-{scheme}.png")
        show_formulas(window)
        save(window, IMAGES / "formulas.png")
        save(preferences := window.show_preferences(), IMAGES / "preferences.png")
        preferences.close()
        show_sources(window)
        save(window, IMAGES / "sources.png")
        show_inspector(window)
        save(window.lab, IMAGES / "inspector.png")
        window.close()
        window.shut_down()


if __name__ == "__main__":
    main()
