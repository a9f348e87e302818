"""Random actions through the real window and the real runtime, checked as they go.

All the while, other programs ask the window's server.
"""

import gc
import random
import time
from collections import Counter
from contextlib import closing
from threading import Condition, Event, local

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication
from pytestqt.exceptions import capture_exceptions

from rushlight.history.database import Database
from rushlight.history.store import FILE_NAME, Store
from rushlight.service.pool import load_chat
from rushlight.service.queue import Priority
from rushlight.ui.session.preferences import Preferences
from rushlight.ui.window import MainWindow
from tests.support.random_user import RandomUser, install_models, start_serving
from tests.support.soak_ledger import Ledger
from tests.support.window_clients import Clients, replies_alone
from tests.ui.driver import Driver

_UNLIMITED = 10**9


class PacedModels:
    """The loader. Tiny models would be done at once, so the window's steps need permits."""

    def __init__(self):
        self._permits, self._is_waiting, self._changed = _UNLIMITED, False, Condition()
        self._thread = local()

    @property
    def is_held(self):
        return self._is_waiting and not self._permits

    def allow(self, steps):
        with self._changed:
            self._permits = steps
            self._changed.notify()

    def __call__(self, files, caches, on_progress):
        if not getattr(self._thread, "is_serving", False):
            self._step(Event())
        return load_chat(files, caches)

    def pace(self, service):
        respond = service.respond

        def paced(model, request, cancel, **options):
            self._thread.is_serving = options.get("priority") == Priority.CLIENT
            with closing(respond(model, request, cancel, **options)) as events:
                for event in events:
                    yield event
                    if self._thread.is_serving:
                        time.sleep(0.001)  # So that messages often find a served reply under way.
                    else:
                        self._step(cancel)

        service.respond = paced

    def _step(self, cancel):
        with self._changed:
            self._is_waiting = True
            while not (self._permits or cancel.is_set()):
                self._changed.wait(0.002)
            self._permits, self._is_waiting = max(0, self._permits - 1), False


class Soak:
    def __init__(self, qtbot, theme, folder, seed):
        self._home, self._models, self._chance = folder / "home", PacedModels(), random.Random(seed)
        install_models(self._home, folder)
        cases = replies_alone(self._home)
        self.app = Driver(
            qtbot, MainWindow(self._home, Preferences(write_titles=False), theme, self._models)
        )
        self._models.pace(self.app.host.service)
        self.clients = Clients(start_serving(self.app), cases, seed)
        self._user = RandomUser(self.app, self._chance, folder)
        self.ledger = Ledger(self._user)
        self.done, self.during_replies = Counter(), Counter()
        self.app.notices.posted.connect(self._on_notice)
        # These are made when first asked for, and would pass for a leak.
        self.app.window.show_models()
        self.app.window.show_lab()
        self.app.window.show_settings(True)
        self._user.act("attach")

    def run(self, actions):
        answered = self.clients.answered
        with capture_exceptions() as raised:
            for _ in range(actions):
                action = self._user.choose()
                self.done[action] += 1
                self.during_replies[action] += self.app.turns.current is not None
                self._user.act(action)
                self._let_time_pass()
                if raised:
                    raise raised[0][1]
            self._rest_and_check()
        assert not raised, raised
        assert self.clients.answered > answered, "The server has stopped answering"

    def live_objects(self):
        """Counted with a new chat, no model and no notice, so that two counts can be compared."""
        app = self.app
        self._user.act("new_chat")
        self._user.act("unload")
        self._rest_and_check()
        app.window.lab.notices.clear("action")
        app.window.lab.pages["Reply"].alternatives.show_nothing()
        while "Dismiss" in app.buttons(app.notices):
            app.click("Dismiss", app.notices)
        _delete_what_is_due()
        gc.collect()
        # Qt's own trees, and ours that have been deleted or have no parent, yet are still held.
        found = [each for each in gc.get_objects() if isinstance(each, QObject) and _is_ours(each)]
        for root in (QApplication.instance(), *QApplication.topLevelWidgets()):
            found += [root, *root.findChildren(QObject)]
        return Counter({id(each): type(each).__name__ for each in found}.values())

    def finish(self):
        """Quits, and checks what a later start would find."""
        while self._user.deleted:
            self._user.act("undo_delete")
        self._rest_and_check()
        self.close()
        with closing(Database(self._home / FILE_NAME)) as database:
            self.ledger.check_history(Store(database, self._home), with_edits=True)

    def close(self):
        self._models.allow(_UNLIMITED)
        self.clients.expect_the_end()
        if self.app.is_open:
            self.app.quit()
        self.clients.finish()

    def _let_time_pass(self):
        [how] = self._chance.choices(["none", "race", "steps", "timers", "rest"], [3, 3, 9, 1, 4])
        if how == "rest":
            self._rest_and_check()
        elif how != "none":
            self._models.allow(self._chance.choice([1, 3, 8, 20, 60]))
        if how in ("steps", "timers"):
            self.app.wait(lambda: self._models.is_held or self.app.host.is_idle)
            self.app.qtbot.wait(self._chance.choice([90, 450]) if how == "timers" else 1)
        _delete_what_is_due()

    def _rest_and_check(self):
        app = self.app
        self._models.allow(_UNLIMITED)
        app.wait(lambda: not app.page.attached.intake.incoming)  # Other chats' files too.
        app.window.workspace.background.finish()
        app.wait(lambda: not (app.page.attached.is_busy or app.turns.current) and app.host.is_idle)
        self._models.allow(0)
        queue = app.host.service.queue
        with queue.hold(queue.slot(Priority.USER, Event(), "", None)):  # One model runs at a time.
            self.ledger.check_replies()
        self.ledger.check_history(app.store)
        self.ledger.check_screen()

    def _on_notice(self, topic):
        text = self.app.notices.text(topic)
        assert topic not in ("history", "saving"), text
        assert "unexpected" not in text and "without a reply" not in text, text


def _delete_what_is_due():
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def _is_ours(found):
    return type(found).__module__.startswith("rushlight")
