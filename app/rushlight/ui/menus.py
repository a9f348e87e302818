"""The menu bar, and with it every shortcut."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Literal

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QApplication, QMenu

from rushlight.chat.tools.permissions import Answer
from rushlight.history.records import StoredMessage
from rushlight.ui.availability import enable_when
from rushlight.ui.frame import WindowFrame
from rushlight.ui.session.preference_editor import PreferenceEditor
from rushlight.ui.session.preferences import shown
from rushlight.ui.text_commands import TextCommand, TextCommands

Standard = QKeySequence.StandardKey

# On macOS, Qt's Ctrl is Command, and Command+Tab belongs to the system.
_CONTROL = "Meta" if sys.platform == "darwin" else "Ctrl"


def add_menus(window: WindowFrame) -> None:
    bar = window.menuBar()
    _fill_file(bar.addMenu("&File"), window)
    _fill_edit(bar.addMenu("&Edit"), window)
    _fill_view(bar.addMenu("&View"), window)
    _fill_chat(bar.addMenu("&Chat"), window)
    _fill_model(bar.addMenu("&Model"), window)
    _fill_help(bar.addMenu("&Help"), window)


def _add(
    menu: QMenu,
    text: str,
    act: Callable[[], object],
    *keys: str | Standard,
    when: Callable[[], object] | None = None,
) -> QAction:
    action = menu.addAction(text)
    action.setShortcuts([QKeySequence(key) for key in keys])
    action.triggered.connect(lambda: act())
    if when:
        enable_when(menu, action, when)
    return action


def _add_switch(
    menu: QMenu, text: str, is_on: Callable[[], bool], act: Callable[[bool], None], *keys: str
) -> QAction:
    action = _add(menu, text, lambda: act(not is_on()), *keys)
    action.setCheckable(True)
    menu.aboutToShow.connect(lambda: action.setChecked(is_on()))
    return action


def _add_choices(menu: QMenu, text: str, editor: PreferenceEditor, name: str) -> None:
    choices, actions = menu.addMenu(text), {}
    for value, words in shown(name).choices.items():
        actions[value] = _add(choices, words, partial(editor.change, **{name: value}))
        actions[value].setCheckable(True)

    def mark() -> None:
        for value, action in actions.items():
            action.setChecked(value == editor.value(name))

    choices.aboutToShow.connect(mark)


def _fill_file(menu: QMenu, window: WindowFrame) -> None:
    commands, page, exchange = window.commands, window.page, window.commands.exchange

    def dictate() -> None:
        window.show_chat()
        page.composer.microphone.toggle()

    def export(extension: Literal["md", "json"]) -> None:
        exchange.export(page.chat_id, extension)

    _add(menu, "&New chat", commands.new, Standard.New)
    _add(menu, "New fo&lder…", commands.folders.new)
    menu.addSeparator()
    _add(menu, "&Attach files…", page.choose_files, Standard.Open)
    _add(menu, "Search a &folder…", page.folders.choose_folder, "Ctrl+Shift+F")
    _add(menu, "&Collections", window.show_collections)
    _add(menu, "&Dictate or record, or stop", dictate, "Ctrl+D", "Ctrl+Shift+A")
    menu.addSeparator()
    _add(menu, "&Import chats…", exchange.import_files, "Ctrl+Shift+O")
    _add(menu, "Import a f&older of chats…", exchange.import_folder)
    _add(menu, "Export as &Markdown…", partial(export, "md"), Standard.Save, when=page.has_content)
    _add(menu, "Export as &JSON…", partial(export, "json"), "Ctrl+Shift+S", when=page.has_content)
    _add(menu, "&Export all chats…", exchange.export_chats, when=window.workspace.store.chats)
    menu.addSeparator()
    preferences = _add(menu, "&Preferences…", window.show_preferences, "Ctrl+,")
    preferences.setMenuRole(QAction.MenuRole.PreferencesRole)
    _add(menu, "&Quit", window.close, "Ctrl+Q", "Ctrl+W").setMenuRole(QAction.MenuRole.QuitRole)


def _fill_edit(menu: QMenu, window: WindowFrame) -> None:
    texts = TextCommands(window, window.page.composer.input)
    items: tuple[tuple[str, TextCommand, Standard], ...] = (
        ("&Undo", "undo", Standard.Undo),
        ("&Redo", "redo", Standard.Redo),
        ("Cu&t", "cut", Standard.Cut),
        ("&Copy", "copy", Standard.Copy),
        ("&Paste", "paste", Standard.Paste),
        ("Select &all", "selectAll", Standard.SelectAll),
    )
    for text, command, keys in items:
        _add(menu, text, partial(texts.run, command), keys, when=partial(texts.can, command))
    menu.addSeparator()
    bar, has_messages = window.page.find_bar, window.page.conversation.view.isVisible
    _add(menu, "&Find in this chat", window.find_in_chat, "Ctrl+F", when=has_messages)
    for text, step, shortcuts in (
        ("Find &next", 1, ("F3", "Ctrl+G")),
        ("Find pre&vious", -1, ("Shift+F3", "Ctrl+Shift+G")),
    ):
        _add(
            menu,
            text,
            partial(bar.step, step),
            *shortcuts,
            when=lambda: has_messages() and bar.box.text(),
        )
    _add(menu, "&Search chats", window.focus_search, "Ctrl+K")


def _fill_view(menu: QMenu, window: WindowFrame) -> None:
    chosen, editor = window.workspace.preferences, window.workspace.preference_editor
    _add_switch(menu, "Chat &list", window.sidebar.isVisible, window.show_sidebar, "Ctrl+B")
    settings = _add_switch(
        menu, "Chat &settings", lambda: chosen.settings_open, window.show_settings, "Ctrl+Shift+,"
    )
    settings.setMenuRole(QAction.MenuRole.NoRole)
    _add_switch(menu, "&Plain mode", lambda: chosen.plain, lambda on: editor.change(plain=on))
    editor.follow("plain", lambda plain: settings.setVisible(not plain))
    menu.addSeparator()
    _add_choices(menu, "&Theme", editor, "scheme")
    menu.addActions(window.zoom.actions)
    menu.addSeparator()
    page = window.page
    for text, step, keys in (
        ("Previous chat", -1, ("Ctrl+PgUp", f"{_CONTROL}+Shift+Tab")),
        ("Next chat", 1, ("Ctrl+PgDown", f"{_CONTROL}+Tab")),
    ):
        go, exists = partial(window.open_neighbour, step), partial(window.neighbour, step)
        _add(menu, text, go, *keys, when=exists)
    for text, step, key in (("Previous message", -1, "Alt+Up"), ("Next message", 1, "Alt+Down")):
        _add(
            menu,
            text,
            partial(page.focus_message, step),
            key,
            when=page.conversation.view.isVisible,
        )
    _add(menu, "Go to the message box", window.show_chat, "Ctrl+L")


def _fill_chat(menu: QMenu, window: WindowFrame) -> None:
    commands, page, conversation = window.commands, window.page, window.page.conversation
    turns = window.workspace.turns

    def on_last(role: str | None, act: Callable[[StoredMessage], None]) -> None:
        if message := conversation.last(role):
            window.show_chat()
            act(message)

    def copy(message: StoredMessage) -> None:
        QApplication.clipboard().setText(message.content)

    def is_asked() -> bool:
        turn = turns.current
        return bool(turn and turn.asking and turn.chat_id == page.chat_id)

    def answer(given: Answer) -> None:
        if is_asked() and page.isVisible():
            turns.answer(given)
        else:
            window.show_chat()  # A call is answered only by someone who can see it.

    def idle_last(role: str | None = None) -> StoredMessage | None:
        return None if turns.current else conversation.last(role)

    def can_stop() -> bool:
        is_waiting = page.chat_id in page.outbox
        return microphone.is_active or conversation.is_being_answered() or is_waiting

    # Disabled while there is nothing to stop, so that Esc is free for whatever has the focus.
    microphone = page.composer.microphone
    stop = _add(
        menu, "&Stop", lambda: microphone.cancel() if microphone.is_active else page.stop(), "Esc"
    )
    enable_when(menu, stop, can_stop, conversation.changed, page.outbox.changed, microphone.changed)
    regenerate = partial(on_last, None, conversation.regenerate)
    _add(menu, "&Regenerate", regenerate, "Ctrl+R", when=idle_last)
    resume = partial(on_last, None, conversation.resume)
    _add(menu, "&Continue the reply", resume, "Ctrl+Shift+R", when=conversation.can_continue)
    _add(
        menu,
        "Ans&wer now",
        conversation.answer_now,
        "Ctrl+Shift+J",
        when=conversation.can_answer_now,
    )
    _add(menu, "Summari&ze to carry on", conversation.summarize, when=conversation.can_summarize)
    for action in (
        _add(menu, "&Allow the tool call", partial(answer, "once"), "Ctrl+Shift+Y"),
        _add(menu, "Den&y the tool call", partial(answer, "deny"), "Ctrl+Shift+N"),
    ):
        enable_when(menu, action, is_asked, turns.progressed, conversation.changed)
    edit = partial(on_last, "user", conversation.begin_edit)
    _add(
        menu,
        "&Edit the last question",
        edit,
        "Ctrl+Shift+E",
        when=partial(conversation.last, "user"),
    )
    _add(
        menu,
        "C&opy the last reply",
        partial(on_last, "assistant", copy),
        "Ctrl+Shift+C",
        when=lambda: (reply := conversation.last("assistant")) and reply.content,
    )
    inspect = partial(on_last, "assistant", window.inspect)
    _add(menu, "&Inspect the last reply", inspect, "Ctrl+I", when=partial(idle_last, "assistant"))
    editor = page.settings
    _add_switch(menu, "&Match phone", lambda: editor.settings.match_phone, editor.set_match_phone)
    menu.addSeparator()
    listed, undo = page.has_content, window.workspace.undo
    _add(menu, "Re&name", window.rename_chat, "F2", when=listed)
    _add(
        menu,
        "&Pin or unpin",
        lambda: commands.toggle_pin(page.chat_id),
        "Ctrl+Shift+P",
        when=listed,
    )
    _add(menu, "Dup&licate", lambda: commands.duplicate(page.chat_id), when=listed)
    places = menu.addMenu("Mo&ve to")
    places.aboutToShow.connect(
        lambda: window.list_menus.fill_with_destinations(places, [page.chat_id])
    )
    _add(
        menu, "&Delete", lambda: commands.delete(page.chat_id), "Ctrl+Shift+Backspace", when=listed
    )
    _add(menu, "&Undo delete", undo.undo, "Ctrl+Shift+T", when=lambda: undo.is_available)


def _fill_model(menu: QMenu, window: WindowFrame) -> None:
    def choose() -> None:
        window.show_chat()
        window.picker.open_menu()

    host = window.workspace.host
    _add(menu, "&Choose a model…", choose, "Ctrl+Shift+L")
    _add(
        menu,
        "&Unload from memory",
        window.picker.unload,
        when=lambda: host.loaded or not host.is_idle,
    )
    _add_choices(
        menu, "Unload when &idle", window.workspace.preference_editor, "unload_after_minutes"
    )
    serving = window.workspace.serving
    _add_switch(menu, "&Serve to other programs", lambda: serving.is_on, serving.switch)
    _add(menu, "&API server", window.show_server)
    menu.addSeparator()
    _add(menu, "&Manage models", window.show_models, "Ctrl+Shift+M")
    _add(menu, "MC&P servers", window.show_mcp)
    _add(menu, "Open the &lab", window.show_lab, "Ctrl+Shift+I")


def _fill_help(menu: QMenu, window: WindowFrame) -> None:
    _add(menu, "&Keyboard shortcuts", partial(_show_shortcuts, window), "Ctrl+/", "F1")
    about = _add(menu, "&About Rushlight", partial(_show_about, window))
    about.setMenuRole(QAction.MenuRole.AboutRole)


def _show_shortcuts(window: WindowFrame) -> None:
    # Imported late: most launches never need it.
    from rushlight.ui.shortcuts import ShortcutsDialog, shortcuts_of

    ShortcutsDialog(shortcuts_of(window, window.workspace.preferences.send_key), window).open()


def _show_about(window: WindowFrame) -> None:
    # Imported late: most launches never need it.
    from rushlight.ui.about import About

    About(window.home, window).open()
