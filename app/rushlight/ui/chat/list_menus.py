"""The menus of the sidebar's chats and folders."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QObject, QPoint
from PySide6.QtWidgets import QMenu

from rushlight.ui.chat.commands import ChatCommands
from rushlight.ui.controls.widgets import add_choice, add_item, counted, open_above, popup_menu
from rushlight.ui.sidebar.panel import Sidebar
from rushlight.ui.workspace import Workspace

_LONGEST_NAME = 50


class ListMenus(QObject):
    def __init__(self, workspace: Workspace, commands: ChatCommands, sidebar: Sidebar) -> None:
        super().__init__(sidebar)
        self._store, self._notices = workspace.store, workspace.notices
        self._commands, self._sidebar = commands, sidebar
        chats, bar = sidebar.list, sidebar.selection
        chats.menu_requested.connect(self._show_for_chats)
        chats.folder_menu_requested.connect(self._show_for_folder)
        bar.move_to.clicked.connect(self._show_destinations)
        bar.export.clicked.connect(lambda: commands.exchange.export_chats(chats.selected_ids))
        bar.delete.clicked.connect(lambda: commands.delete(*chats.selected_ids))

    def fill_with_destinations(self, menu: QMenu, chat_ids: Sequence[int]) -> None:
        folders = self._commands.folders
        menu.clear()
        with self._notices.reporting():
            places = self._store.folders.holding(chat_ids)
            for folder in self._store.folders.all():
                move = partial(folders.move, chat_ids, folder.id)
                name = folder.name[:_LONGEST_NAME] + "…" * (len(folder.name) > _LONGEST_NAME)
                add_choice(menu, name, move, places == {folder.id})
            menu.addSeparator()
            if places != {None}:
                add_item(menu, "No folder", partial(folders.move, chat_ids, None))
            add_item(menu, "New folder…", partial(folders.new, chat_ids))

    def _show_destinations(self) -> None:
        menu = popup_menu(self._sidebar)
        self.fill_with_destinations(menu, self._sidebar.list.selected_ids)
        open_above(menu, self._sidebar.selection.move_to)

    def _show_for_chats(self, chat_ids: list[int], place: QPoint) -> None:
        commands, menu = self._commands, popup_menu(self._sidebar)
        if not chat_ids:
            add_item(menu, "New chat", commands.new)
            add_item(menu, "New folder…", commands.folders.new)
        elif len(chat_ids) == 1:
            self._fill_for_chat(menu, chat_ids[0])
        else:
            chats = counted(len(chat_ids), "chat")
            self.fill_with_destinations(menu.addMenu("Move to"), chat_ids)
            add_item(menu, f"Export {chats}…", partial(commands.exchange.export_chats, chat_ids))
            menu.addSeparator()
            add_item(menu, f"Delete {chats}", partial(commands.delete, *chat_ids))
        menu.popup(place)

    def _fill_for_chat(self, menu: QMenu, chat_id: int) -> None:
        commands, chats = self._commands, self._sidebar.list.chats
        hit = chats.hit(chats.index_of(chat_id))
        pin = "Unpin" if hit and hit.chat.pinned else "Pin"
        add_item(menu, "Rename", partial(self._sidebar.begin_rename, chat_id))
        add_item(menu, pin, partial(commands.toggle_pin, chat_id))
        add_item(menu, "Duplicate", partial(commands.duplicate, chat_id))
        self.fill_with_destinations(menu.addMenu("Move to"), [chat_id])
        menu.addSeparator()
        add_item(menu, "Export as Markdown…", partial(commands.exchange.export, chat_id, "md"))
        add_item(menu, "Export as JSON…", partial(commands.exchange.export, chat_id, "json"))
        menu.addSeparator()
        add_item(menu, "Delete", partial(commands.delete, chat_id))

    def _show_for_folder(self, folder_id: int, place: QPoint) -> None:
        commands, menu = self._commands, popup_menu(self._sidebar)
        chat_ids = self._sidebar.list.chats.chats_in(folder_id)
        chats = counted(len(chat_ids), "chat")
        add_item(menu, "New chat in this folder", partial(commands.new, folder_id))
        add_item(menu, "System prompt and documents…", partial(commands.folders.set_up, folder_id))
        add_item(menu, "Rename", partial(self._sidebar.begin_renaming_folder, folder_id))
        if chat_ids:
            add_item(menu, f"Export {chats}…", partial(commands.exchange.export_chats, chat_ids))
        menu.addSeparator()
        add_item(menu, "Delete the folder", partial(commands.delete_folder, folder_id))
        if chat_ids:
            with_chats = partial(commands.delete_folder, folder_id, chat_ids)
            add_item(menu, f"Delete the folder and {chats}", with_chats)
        menu.popup(place)
