"""Works the window as a user would, over scripted models."""

import threading

import miniaudio
from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QMenu, QWidget

from tests.support.scripted import scripted_chat

PATIENCE_MS = 20_000
STAND_IN = [miniaudio.Backend.NULL]


class Gate:
    """Holds the model's thread at a chosen point, until the test lets it go on."""

    def __init__(self):
        self.reached, self._opened = threading.Event(), threading.Event()
        self.has_let_through = False

    def block(self):
        self.reached.set()
        self._opened.wait(PATIENCE_MS / 1000)
        self.has_let_through = True

    def open(self):
        self._opened.set()


class ScriptedModels:
    """The service's loader. `script` decides what each model that is loaded later will say."""

    def __init__(self):
        self.loads, self.requests, self.gates = [], [], []
        self.before_load = self.before_call = None
        self.script("Hello there.")

    def script(self, *replies, **options):
        self._replies, self._options = replies, options

    def gate(self):
        self.gates.append(Gate())
        return self.gates[-1]

    def hold_when(self, condition):
        gate = self.gate()
        self.before_call = lambda tokens, position: condition(tokens, position) and gate.block()
        return gate

    def hold_after(self, text):
        """Hold the model once it has written a reply as far as `text`."""
        tokenizer = self.chat.program.tokenizer
        ending = tokenizer.encode(text)
        return self.hold_when(
            lambda tokens, position: (
                [*self.chat.program.cache[:position], *tokens][-len(ending) :] == ending
            )
        )

    def __call__(self, files, caches, on_progress):
        self.loads.append(files.tokenizer_folder)
        if self.before_load:
            self.before_load()
        self.chat = scripted_chat(*self._replies, before_call=self._on_call, **self._options)
        return self.chat

    def record_requests(self, service):
        respond = service.respond
        service.respond = lambda model, request, *rest, **options: (
            self.requests.append(request) or respond(model, request, *rest, **options)
        )

    def _on_call(self, tokens, position):
        if self.before_call:
            self.before_call(tokens, position)


class Driver:
    def __init__(self, qtbot, window):
        self.qtbot, self.window = qtbot, window
        self.page, self.sidebar = window.page, window.sidebar
        self.store, self.notices = window.workspace.store, window.workspace.notices
        self.host, self.turns = window.workspace.host, window.workspace.turns
        self.composer, self.view = self.page.composer, self.page.conversation.view
        self.is_open = True
        window.show()
        window.activateWindow()
        self.wait(lambda: window.picker.has_looked and window.isActiveWindow())

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def settle(self):
        self.wait(lambda: self.turns.current is None and self.host.is_idle)

    def press(self, keys):
        self.qtbot.keySequence(self.window.focusWidget(), keys)

    def type(self, text):
        self.window.focusWidget().insertPlainText(text)

    def send(self, text):
        self.composer.setFocus()
        self.type(text)
        self.press("Return")

    def ask(self, *texts):
        for text in texts:
            self.send(text)
            self.settle()

    def buttons(self, within):
        shown = (each for each in within.findChildren(QAbstractButton) if each.isVisible())
        return {each.accessibleName() or each.text(): each for each in shown}

    def texts(self, within):
        return [each.text() for each in within.findChildren(QLabel) if each.isVisible()]

    def click(self, name, within=None):
        self.qtbot.mouseClick(self.buttons(within or self.window)[name], Qt.MouseButton.LeftButton)

    def pick(self, text):
        """Choose from the menu that has just opened."""
        menu = QApplication.activePopupWidget()
        [item] = (action for action in menu.actions() if action.text().split("\t")[0] == text)
        self.qtbot.mouseClick(
            menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(item).center()
        )
        self.window.activateWindow()
        self.wait(self.window.isActiveWindow)

    def command(self, text):
        """Choose from the menu bar."""
        actions = (a for menu in self.window.menuBar().findChildren(QMenu) for a in menu.actions())
        next(action for action in actions if action.text().replace("&", "") == text).trigger()

    def row(self, index):
        return self.view.bring_into_view(self.view.keys[index])

    def shown(self):
        return [self.row(index).body.toPlainText() for index in range(len(self.view.keys))]

    def saved(self, chat_id=None):
        branch = self.store.branch(chat_id or self.page.chat_id)
        return [self.store.message(key).content for key in branch]

    def last(self):
        return self.store.message(self.view.keys[-1])

    def status(self):
        return self.row(-1).footer.status.text()

    def loaded(self):
        return sorted(self.host.loaded)

    def draft(self):
        return self.composer.input.text()

    def titles(self):
        chats = self.sidebar.list.chats
        return [chats.index(number).data() for number in range(chats.rowCount())]

    def quit(self):
        self.is_open = False
        self.window.close()
        self.window.shut_down()
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def name_of(widget):
    return QAccessible.queryAccessibleInterface(widget).text(QAccessible.Text.Name)


def tab_stops(app):
    """The names of the controls in the order of Tab, which must reach every one."""
    app.sidebar.new_chat.setFocus()
    visited = []
    while (focused := app.window.focusWidget()) not in visited:
        visited.append(focused)
        app.press("Tab")
    controls = {
        widget
        for widget in app.window.findChildren(QWidget)
        if widget.isVisible() and widget.isEnabled() and not widget.focusProxy()
        if widget.focusPolicy() & Qt.FocusPolicy.TabFocus
    }
    assert set(visited) == controls
    return [name_of(widget) for widget in visited]


def read_in(app):
    app.wait(lambda: not app.page.attached.is_busy)
    return chips(app.composer.strip)


def add(app, *paths):
    app.page.attached.add_files(list(paths))
    return read_in(app)


def chips(strip):
    return [(each.accessibleName(), each.accessibleDescription()) for each in strip.buttons]


def statuses(app):
    shown = app.composer.strip.statuses.values()
    return [(each.accessibleName(), each.accessibleDescription()) for each in shown]


def ticking(app):
    return [timer for timer in app.window.findChildren(QTimer) if timer.isActive()]
