"""The inside of the main window: the sidebar, the pages and the settings, and moving among them."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget, QWidget

from rushlight.history.records import StoredMessage
from rushlight.models.library import ModelLibrary
from rushlight.service.pool import Loader
from rushlight.ui.attachments.inspector import Offer
from rushlight.ui.chat.commands import ChatCommands
from rushlight.ui.chat.list_menus import ListMenus
from rushlight.ui.chat.model_picker import ModelPicker
from rushlight.ui.chat.page import ChatPage
from rushlight.ui.controls.notices import Notices
from rushlight.ui.controls.tab_order import move_focus
from rushlight.ui.controls.text_input import SEND_KEY
from rushlight.ui.controls.theme import Theme
from rushlight.ui.controls.widgets import row
from rushlight.ui.escape import BackOnEscape
from rushlight.ui.lost_models import offer_to_locate
from rushlight.ui.preferences.new_chats import NewChatDefaults, model_to_open_with
from rushlight.ui.preferences.performance import PerformancePreferences
from rushlight.ui.session.preferences import Preferences
from rushlight.ui.settings import panel
from rushlight.ui.sidebar import panel as sidebar
from rushlight.ui.workspace import Workspace
from rushlight.ui.zoom import Zoom

if TYPE_CHECKING:
    from rushlight.ui.documents.collections_page import CollectionsPage
    from rushlight.ui.lab.page import LabPage
    from rushlight.ui.mcp_page.page import McpPage
    from rushlight.ui.models_page import ModelsPage
    from rushlight.ui.preferences.dialog import PreferencesDialog
    from rushlight.ui.server_page.page import ServerPage

_NARROWEST_PAGE = 440


class WindowFrame(QMainWindow):
    def __init__(self, home: Path, preferences: Preferences, theme: Theme, loader: Loader) -> None:
        super().__init__()
        self.home, self._theme, self._library = home, theme, ModelLibrary(home)
        self.workspace = workspace = Workspace.open(home, self._library, preferences, loader, self)
        self._preferences, self._host = preferences, workspace.host
        self.sidebar = sidebar.Sidebar(workspace)
        self.picker = ModelPicker(self._library, workspace)
        self.page = ChatPage(workspace, self.picker)
        self.commands = ChatCommands(workspace, self.page, self.sidebar)
        self.list_menus = ListMenus(workspace, self.commands, self.sidebar)
        self.models_page: ModelsPage | None = None
        self.collections_page: CollectionsPage | None = None
        self.mcp_page: McpPage | None = None
        self.lab: LabPage | None = None
        self.server_page: ServerPage | None = None
        self.preferences_dialog: PreferencesDialog | None = None
        self.settings: panel.SettingsPanel | None = None
        self._pages = QStackedWidget()
        self._pages.addWidget(self.page)
        self._columns = row(self.sidebar, self._pages, spacing=0)
        self._content = QWidget()
        self._content.setLayout(self._columns)
        self.setCentralWidget(self._content)
        self.setWindowTitle("Rushlight")
        self.setMinimumSize(_NARROWEST_PAGE, 480)
        self.zoom = Zoom(workspace, theme, self)
        PerformancePreferences(workspace, self._library)
        NewChatDefaults(workspace, self.page, self.picker)
        BackOnEscape(self, self.page, self.show_chat)
        self._connect()

    def show_chat(self) -> None:
        self._turn_to(self.page)

    def show_models(self) -> None:
        if offer_to_locate(self._library, self.workspace.notices, self._choose_if_none):
            return
        if self.models_page is None:
            # Imported late: most launches never need it.
            from rushlight.ui.models_page import ModelsPage

            self.models_page = page = ModelsPage(
                self._library, self.workspace.downloads, self._host.service.unload, self
            )
            page.model_chosen.connect(self._use_model)
            page.installed_changed.connect(self.picker.catch_up)
            page.installed_changed.connect(self._choose_if_none)
            page.installed_changed.connect(self.workspace.indexing.catch_up)
            page.installed_changed.connect(self.workspace.transcriber.choices.changed)
            page.about_to_remove.connect(self.picker.let_go_of)
            page.unload_requested.connect(self.picker.unload)
            page.dismissed.connect(self.show_chat)
            self._pages.addWidget(page)
            self._on_host_changed()
        self._mark_models_in_use()
        self._turn_to(self.models_page)

    def show_collections(self) -> "CollectionsPage":
        if self.collections_page is None:
            # Imported late: most launches never need it.
            from rushlight.ui.documents.collections_page import CollectionsPage

            self.collections_page = CollectionsPage(self.page.folders, self.workspace.indexing)
            self.collections_page.dismissed.connect(self.show_chat)
            self._pages.addWidget(self.collections_page)
        self._turn_to(self.collections_page)
        return self.collections_page

    def show_mcp(self) -> "McpPage":
        if self.mcp_page is None:
            # Imported late: most launches never need it.
            from rushlight.ui.mcp_page.page import McpPage

            self.mcp_page = McpPage(self.workspace)
            self.mcp_page.dismissed.connect(self.show_chat)
            self._pages.addWidget(self.mcp_page)
        self._turn_to(self.mcp_page)
        return self.mcp_page

    def show_lab(self) -> "LabPage":
        if self.lab is None:
            # Imported late: it brings in the whole runtime.
            from rushlight.ui.lab.page import LabPage
            from rushlight.ui.lab.workbench import Workbench

            self.lab = LabPage(
                Workbench(
                    self.home, self._library, self.workspace, self.picker, self.page, Notices()
                )
            )
            self.lab.dismissed.connect(self.show_chat)
            self._pages.addWidget(self.lab)
        self._pages.setCurrentWidget(self.lab)
        self._arrange()
        self.lab.take_focus()
        return self.lab

    def show_server(self) -> "ServerPage":
        if self.server_page is None:
            # Imported late: most launches never need it.
            from rushlight.ui.server_page.page import ServerPage

            self.server_page = ServerPage(self.workspace.serving)
            self.server_page.dismissed.connect(self.show_chat)
            self._pages.addWidget(self.server_page)
        self._turn_to(self.server_page)
        return self.server_page

    def show_preferences(self) -> "PreferencesDialog":
        if self.preferences_dialog is None:
            # Imported late: most launches never need it.
            from rushlight.ui.preferences.dialog import PreferencesDialog

            self.preferences_dialog = PreferencesDialog(
                self.workspace, self._library, self.picker, self.zoom, self
            )
            self.preferences_dialog.move_requested.connect(self._move_models)
        self.preferences_dialog.present()
        return self.preferences_dialog

    def inspect(self, reply: StoredMessage) -> None:
        self.show_lab().inspect(reply)

    def show_sidebar(self, shown: bool) -> None:
        self._preferences.sidebar_open = shown
        if shown and not self._has_room_for_sidebar():
            self._preferences.settings_open = False
            self.resize(max(self.width(), _NARROWEST_PAGE + sidebar.WIDTH), self.height())
        self._arrange()

    def show_settings(self, shown: bool) -> None:
        self._preferences.settings_open = shown
        if shown:
            self.resize(max(self.width(), _NARROWEST_PAGE + panel.WIDTH), self.height())
        self.show_chat()

    def toggle_settings_page(self, name: panel.PageName) -> None:
        self.show_settings(not (self.settings and self.settings.is_showing(name)))
        if self.settings:
            self.settings.turn_to(name)

    def focus_search(self) -> None:
        self.show_sidebar(True)
        self.sidebar.search.setFocus()
        self.sidebar.search.selectAll()

    def find_in_chat(self) -> None:
        """Where no messages are on show, there are only the other chats to look in."""
        if self.page.conversation.view.isVisible():
            self.page.find_bar.open()
        else:
            self.focus_search()

    def rename_chat(self) -> None:
        self.show_sidebar(True)
        self.sidebar.rename_current(self.page.chat_id)

    def neighbour(self, step: int) -> int | None:
        return self.sidebar.neighbour(self.page.chat_id, step)

    def open_neighbour(self, step: int) -> None:
        if chat_id := self.neighbour(step):
            self.page.open(chat_id)

    def focusNextPrevChild(self, forward: bool) -> bool:
        return move_focus(self._content, forward=forward) or super().focusNextPrevChild(forward)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _turn_to(self, page: QWidget) -> None:
        self._pages.setCurrentWidget(page)
        self._arrange()
        page.setFocus()

    def _connect(self) -> None:
        page = self.page
        page.opened.connect(self._on_opened)
        page.header.sidebar_button.clicked.connect(
            lambda: self.show_sidebar(self.sidebar.isHidden())
        )
        page.header.settings_button.clicked.connect(self.show_settings)
        page.header.settings_requested.connect(lambda: self.toggle_settings_page("General"))
        page.header.folder_requested.connect(self.commands.folders.set_up)
        self.commands.folders.changed.connect(page.settings.changed)
        page.composer.tools.clicked.connect(lambda: self.toggle_settings_page("Tools"))
        page.composer.format.clicked.connect(lambda: self.toggle_settings_page("Format"))
        page.conversation.open_requested.connect(page.open)
        page.conversation.branch_changed.connect(self.sidebar.refresh)
        page.attached.offer_taken.connect(self._take_offer)
        self.picker.manager_requested.connect(self.show_models)
        self.sidebar.models.clicked.connect(self.show_models)
        self.sidebar.collections.clicked.connect(self.show_collections)
        page.folders.page_requested.connect(self.show_collections)
        self.sidebar.mcp.clicked.connect(self.show_mcp)
        self.workspace.mcp.page_requested.connect(self.show_mcp)
        self.sidebar.preferences.clicked.connect(self.show_preferences)
        self.sidebar.lab.clicked.connect(self.show_lab)
        self.sidebar.server.clicked.connect(self.show_server)
        page.conversation.requests.inspect.connect(self.inspect)
        self.workspace.titles.written.connect(lambda: self.sidebar.refresh())
        self.sidebar.list.chosen.connect(self._open_listed)
        self.sidebar.search.textChanged.connect(page.find_bar.end_search)
        self.workspace.notices.posted.connect(self._on_notice)
        # After a kill, the window should open on the reply that was cut short.
        self.workspace.turns.started.connect(lambda: self._preferences.write(self.home))
        self._host.changed.connect(self._on_host_changed)
        speech = self.workspace.transcriber.choices
        speech.changed.connect(self._mark_models_in_use)
        speech.changed.connect(lambda: self._preferences.write(self.home))
        self.workspace.preference_editor.changed.connect(self._on_preference_changed)
        self.workspace.preference_editor.follow("send_key", partial(self.setProperty, SEND_KEY))
        self._theme.changed.connect(page.conversation.repaint_rows)

    def _open_listed(self, chat_id: int, message_id: int | None) -> None:
        self.page.open(chat_id, message_id)
        self.page.find_bar.show_search(self.sidebar.search.text(), message_id)

    def _choose_if_none(self) -> None:
        if self._host.model is None:
            with self.workspace.notices.reporting():
                self.picker.restore(model_to_open_with(self._preferences, self.picker))
            offer_to_locate(self._library, self.workspace.notices, self._choose_if_none)

    def _move_models(self, target: Path | None) -> None:
        self.show_models()
        if self.models_page and target:
            self.models_page.move_to(target)

    def _take_offer(self, offer: Offer) -> None:
        if offer.installed:
            self.picker.choose(offer.name)
            return
        self.show_models()
        if self.models_page:
            self.models_page.search_for(offer.display_name)

    def _use_model(self, name: str) -> None:
        if (model := self._library.installed(name)) and model.task == "transcription":
            self.workspace.transcriber.choices.choose_model(name)
        else:
            self.picker.choose(name)
            self.show_chat()

    def _mark_models_in_use(self) -> None:
        if self.models_page:
            used = self.workspace.transcriber.choices.model(), self.workspace.indexing.embedder
            self.models_page.set_in_use({model.name for model in used if model})

    def _has_room_for_sidebar(self) -> bool:
        settings = panel.WIDTH if self._settings_are_shown() else 0
        return self.width() - settings - sidebar.WIDTH >= _NARROWEST_PAGE

    def _settings_are_shown(self) -> bool:
        chosen, on_chat = self._preferences, self._pages.currentWidget() is self.page
        fits = self.width() >= _NARROWEST_PAGE + panel.WIDTH
        return chosen.settings_open and not chosen.plain and on_chat and fits

    def _arrange(self) -> None:
        on_chat, shown = self._pages.currentWidget() is self.page, self._settings_are_shown()
        if shown and self.settings is None:
            self.settings = panel.SettingsPanel(self.workspace, self.page.settings)
            self._columns.addWidget(self.settings)
        if self.settings:
            self.settings.setVisible(shown)
        self.page.header.settings_button.setChecked(shown)
        self.page.header.settings_button.setVisible(not self._preferences.plain)
        self.sidebar.setVisible(self._preferences.sidebar_open and self._has_room_for_sidebar())
        self.sidebar.models.setChecked(self._pages.currentWidget() is self.models_page)
        self.sidebar.collections.setChecked(self._pages.currentWidget() is self.collections_page)
        self.sidebar.mcp.setChecked(self._pages.currentWidget() is self.mcp_page)
        self.sidebar.mcp.setVisible(not self._preferences.plain)
        self.sidebar.lab.setChecked(self._pages.currentWidget() is self.lab)
        self.sidebar.lab.setVisible(not self._preferences.plain)
        self.sidebar.server.setChecked(self._pages.currentWidget() is self.server_page)
        self.sidebar.server.setVisible(not self._preferences.plain)
        self.sidebar.set_open(self.page.chat_id if on_chat else 0)

    def _on_preference_changed(self, name: str) -> None:
        if name == "scheme":
            self._theme.set_scheme(self._preferences.scheme)
        elif name == "plain":
            self.page.conversation.reload()
            self._arrange()

    def _on_opened(self, chat_id: int) -> None:
        self._preferences.chat = chat_id
        self.workspace.autosave.now()  # The chat just left is listed once its draft is saved.
        self.sidebar.refresh()
        self.show_chat()

    def _on_notice(self, topic: str) -> None:
        if topic == "action" and self._pages.currentWidget() is not self.page:
            self.show_chat()

    def _on_host_changed(self) -> None:
        model, loaded = self._host.model, self._host.loaded.values()
        if model and model.name != self._preferences.model:
            self._preferences.model = model.name
            self._preferences.write(self.home)
        if self.models_page:
            self.models_page.set_loaded({each.name: each.memory for each in loaded})
