"""The choice of a draft model for the chosen chat model."""

from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

from rushlight.errors import RushlightError
from rushlight.models.library import InstalledModel, ModelLibrary
from rushlight.service.drafting import DraftChoice, draft_choices, draft_problem
from rushlight.ui.controls.notices import Notices
from rushlight.ui.preferences.declared_rows import ListRow
from rushlight.ui.session.model_offer import ModelOffer
from rushlight.ui.workspace import Workspace


@dataclass(frozen=True)
class _Candidates:
    suiting: list[DraftChoice]
    refused: dict[str, tuple[str, str]]
    """The other installed models by name, each with its label and the reason."""


def _candidates(library: ModelLibrary, model: InstalledModel) -> _Candidates:
    """Slow: it compares tokenizers."""
    names = (v.name for entry in library.entries("chat") for v in entry.variants if v.installed)
    others = filter(None, (library.installed(name) for name in names if name != model.name))
    refused = {
        other.name: (other.display_name + (f" ({other.variant})" if other.variant else ""), problem)
        for other in others
        if (problem := draft_problem(model, other))
    }
    return _Candidates(draft_choices(library, model), refused)


class DraftModelRow(ListRow):
    def __init__(self, workspace: Workspace, library: ModelLibrary, name: str) -> None:
        super().__init__(workspace.preference_editor, name)
        self._host, self._library = workspace.host, library
        self._background = workspace.background
        self._model: InstalledModel | None = None
        self._found = _Candidates([], {})
        self.notices = Notices()
        self.put_below(self.notices)
        self._offer = ModelOffer("chat", library, workspace.downloads, self.notices)
        self._offer.installed.connect(self.refresh)

    @property
    def value(self) -> str:
        return str(super().value.get(self._model.name, "")) if self._model else ""

    def change(self, value: Any) -> None:
        assert self._model
        if value in self._found.refused:
            self._show_candidates()
            self.show_note(self._found.refused[value][1], "danger")
            return
        chosen = {**self.editor.value(self.name), self._model.name: value}
        super().change({model: draft for model, draft in chosen.items() if draft})

    def refresh(self) -> None:
        if (model := self._host.model) != self._model or model is None:
            self._model, self._found = model, _Candidates([], {})
            self.list_choices({self.value: self.value} | dict(self.shown.choices))
            self.box.setEnabled(False)
        if model is None:
            self.show_note("Choose a chat model first.")
            return
        self.about.setText(f"For {model.display_name}. {self.shown.about}")
        look = partial(_candidates, self._library, model)
        self._background.run(look, partial(self._on_found, model))

    def _on_found(self, model: InstalledModel, outcome: Future[_Candidates]) -> None:
        if model != self._model:
            return
        try:
            self._found = outcome.result()
        except RushlightError as error:
            self.show_note(str(error), "danger")
        else:
            self._show_candidates()

    def _show_candidates(self) -> None:
        suiting, refused = self._found.suiting, self._found.refused
        choices = dict(self.shown.choices)
        for each in suiting:
            choices[each.name] = each.display_name + ", suggested" * each.suggested
        choices |= {name: f"{words}: does not suit" for name, (words, _) in refused.items()}
        self.list_choices(choices)
        self.box.setEnabled(self.editor.preferences.speculate)
        suggested = next((each for each in suiting if each.suggested), None)
        if self.value in refused:
            self.show_note(refused[self.value][1], "danger")
        elif not suiting:
            self.show_note("No known model suits: it needs a smaller one with its vocabulary.")
        elif suggested and not self.value:
            self.show_note(f"Suggested: {suggested.display_name}.")
        else:
            self.show_note("")
        if any(each.name == self.value and not each.installed for each in suiting):
            self._offer.propose("It will draft once it is installed:", self.value)
        else:
            self._offer.withdraw()
