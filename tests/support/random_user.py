"""Works the window at random, by key and mouse, and remembers what it has put in."""

import re
from collections import defaultdict
from unittest.mock import patch

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent

from rushlight.media.attachment import digest_of
from rushlight.models.library import ModelLibrary
from rushlight.models.store.records import ImportRequest
from tests.support.media_files import blotches, encoded, melody, saved
from tests.support.tiny import write_model

# One for each way of going back in a cache. The last also sees and hears.
MODELS = {"alpha": "llama", "beta": "lfm", "omni": "gemma-omni"}
WORD = re.compile(r"word\d+x")
"""Each is typed once, so it can be told where it should be."""

ACTIONS = {
    "send": 24,
    "type": 4,
    "stop": 8,
    "regenerate": 6,
    "resume": 4,
    "edit": 7,
    "edit_last_question": 2,
    "step_version": 4,
    "new_chat": 3,
    "switch_chat": 7,
    "search": 2,
    "find": 3,
    "delete_message": 2,
    "switch_model": 6,
    "unload": 2,
    "unload_one": 2,
    "attach": 5,
    "detach": 2,
    "delete": 3,
    "undo_delete": 2,
    "change_settings": 3,
    "inspect": 2,
    "look_around": 4,
}


def install_models(home, scratch):
    for name, program in MODELS.items():
        path = write_model(scratch / name, program)
        with patch("rushlight.engine.trial.try_in_child"):  # Slow, and these files are known.
            ModelLibrary(home).import_model(ImportRequest(str(path), name))


def start_serving(app):
    """Turns the server on, at any free port, and gives its address."""
    with patch("rushlight.ui.session.serving.DEFAULT_PORT", 0):
        app.command("Serve to other programs")
    return app.window.workspace.serving.listener.url


class RandomUser:
    def __init__(self, app, chance, scratch):
        self.app, self._chance, self._scratch = app, chance, scratch
        self.model = app.host.model.name
        self.settings = defaultdict(lambda: ("", {}))
        """Each chat's system prompt and sampling options."""
        self.words, self.edit_words, self.files = {}, {}, {}
        """Words and files' digests, each with its chat. Edits may still be open."""
        self.deleted = []

    def choose(self):
        [action] = self._chance.choices(list(ACTIONS), ACTIONS.values())
        return action

    def act(self, action):
        assert self.app.window.isActiveWindow(), "Another window has taken the keyboard"
        self.app.press("Ctrl+L")
        getattr(self, action)()

    def type(self):
        self.app.type(self._new_word(self.words))

    def send(self):
        while self.app.page.attached.objection:
            self.detach()
        self.type()
        self.app.press("Return")

    def stop(self):
        self.app.press("Esc")

    def regenerate(self):
        self._click_in_a_row("Regenerate")

    def resume(self):
        self.app.press("Ctrl+Shift+R")

    def edit(self):
        if row := self._click_in_a_row("Edit"):
            self._write_edit(row)

    def edit_last_question(self):
        """Unlike the button, the shortcut also works during a reply."""
        if question := self.app.page.conversation.last("user"):
            self.app.press("Ctrl+Shift+E")
            self._write_edit(self.app.view.rows[question.id])

    def step_version(self):
        self._click_in_a_row(self._chance.choice(["Previous version", "Next version"]))

    def new_chat(self):
        self.app.press("Ctrl+N")

    def switch_chat(self):
        self.app.press(self._chance.choice(["Ctrl+PgUp", "Ctrl+PgDown"]))

    def search(self):
        self.app.press("Ctrl+K")
        self.app.sidebar.search.setText(self._chance.choice(["nothing", *self.words]))
        self.app.press("Return")
        self.app.sidebar.search.clear()

    def find(self):
        """The bar stays open, through whatever is done next."""
        if self.app.view.keys:
            self.app.press("Ctrl+F")
            self.app.page.find_bar.box.setText(self._chance.choice(["word", "e", "nothing"]))
            self.app.press(self._chance.choice(["Return", "Shift+Return"]))

    def delete_message(self):
        if self._click_in_a_row(
            self._chance.choice(["Delete this message", "Delete this version"])
        ):
            self.app.press("Ctrl+Shift+T")

    def switch_model(self):
        self.model = self._chance.choice(list(MODELS))
        self.app.press("Ctrl+Shift+L")
        self.app.pick(self.model)

    def unload(self):
        self.app.command("Unload from memory")

    def unload_one(self):
        self.app.window.picker.unload(self._chance.choice(list(MODELS)))

    def attach(self):
        page, number = self.app.page, self._chance.getrandbits(32)
        if len(page.attached.items) + len(page.attached.incoming) > 2:
            return
        ending, make = self._chance.choice(
            [
                ("txt", lambda: f"Note {number}".encode()),
                ("png", lambda: saved(blotches(number, (64, 48)))),
                ("wav", lambda: encoded(melody(0.3, pitch=100 + number / 2**24))),
            ]
        )
        file, data, dragged = self._scratch / f"{number}.{ending}", make(), QMimeData()
        file.write_bytes(data)
        self.files[digest_of(data)] = page.chat_id
        dragged.setUrls([QUrl.fromLocalFile(file)])
        buttons = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
        page.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, dragged, *buttons))

    def detach(self):
        if items := self.app.page.attached.items:
            self.files.pop(items[0].digest, None)
            self.app.click(f"Remove {items[0].name}", self.app.composer)

    def delete(self):
        self.deleted.append(self.app.page.chat_id)
        self.app.press("Ctrl+Shift+Backspace")

    def undo_delete(self):
        self.app.press("Ctrl+Shift+T")
        del self.deleted[-1:]

    def change_settings(self):
        system_prompt = self._chance.choice(["", "Be brief.", "Be kind."])
        sampling = {
            "temperature": self._chance.choice([0, 0, 1.5]),
            "max_tokens": self._chance.choice([8, 30, 100]),
        }
        self.settings[self.app.page.chat_id] = system_prompt, sampling
        self.app.page.settings.change(system_prompt=system_prompt, sampling=sampling)

    def inspect(self):
        self.app.press("Ctrl+I")

    def look_around(self):
        app, chance = self.app, self._chance
        bar = app.view.verticalScrollBar()
        chance.choice(
            [
                lambda: app.press("Ctrl+Shift+,"),
                lambda: app.press("Ctrl+Shift+M"),
                lambda: app.press("Ctrl+Shift+P"),
                lambda: app.command(chance.choice(["Light", "Dark"])),
                lambda: app.window.resize(chance.randint(440, 1200), chance.randint(480, 800)),
                lambda: bar.setValue(chance.randint(0, bar.maximum())),
            ]
        )()

    def _new_word(self, record):
        word = f"word{self._chance.getrandbits(40)}x"
        record[word] = self.app.page.chat_id
        return f" {word} "

    def _click_in_a_row(self, name):
        """One of the last few rows, if it has such a button and that is enabled."""
        if count := len(self.app.view.keys):
            row = self.app.row(-self._chance.randint(1, min(count, 4)))
            if (button := self.app.buttons(row).get(name)) and button.isEnabled():
                self.app.click(name, row)
                return row
        return None

    def _write_edit(self, row):
        self.app.type(self._new_word(self.edit_words))
        [ending] = self._chance.choices(["Return", "Esc", None], [4, 1, 1])
        if ending == "Esc":
            for word in WORD.findall(row.editor.input.text()):
                if word not in row.state.message.content:
                    self.edit_words.pop(word, None)
        if ending:
            self.app.press(ending)
