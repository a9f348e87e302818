"""Whether replies use drafts, and which small models suit a model as its draft."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from rushlight.engine.files import TOKENIZER, read_text
from rushlight.errors import RushlightError
from rushlight.models.library import InstalledModel, ModelLibrary

# A larger draft costs about as much as it saves.
_LARGEST_SUGGESTED = 0.2


@dataclass(frozen=True)
class Drafting:
    enabled: bool = True
    """Without it, there are no drafts of any kind."""
    model_for: Callable[[InstalledModel], InstalledModel | None] = lambda model: None
    """The draft model for a chat model, if it has one."""

    @classmethod
    def checked(
        cls, model: InstalledModel, draft: InstalledModel | None, *, enabled: bool = True
    ) -> "Drafting":
        """Refuses a draft that does not suit `model`. Other models get it too, if it suits them."""
        if draft and (problem := draft_problem(model, draft)):
            raise RushlightError(problem)
        return cls(enabled, lambda _: draft)


@dataclass(frozen=True)
class DraftChoice:
    name: str
    display_name: str
    installed: bool
    download_size: int
    suggested: bool


def draft_problem(model: InstalledModel, draft: InstalledModel) -> str | None:
    """Why `draft` does not suit, as a sentence. The first time, it reads both models' files."""
    return vocabulary_or_size_problem(model, draft) or _graph_problem(model)


def vocabulary_or_size_problem(model: InstalledModel, draft: InstalledModel) -> str | None:
    """All that there is to check for a model that is known to take drafts."""
    if draft.name == model.name:
        reason = "a model cannot be its own draft"
    elif draft.task != "chat":
        reason = "it is not a chat model"
    else:
        try:
            reason = _difference(*map(_stamped, (_tokenizer_of(model), _tokenizer_of(draft))))
        except RushlightError as error:
            return str(error)
    if not reason and draft.record.facts.size >= model.record.facts.size:
        reason = "it is not smaller, so it would only slow the reply down"
    return f"{draft.name} cannot draft for {model.name}: {reason}." if reason else None


def draft_choices(library: ModelLibrary, model: InstalledModel) -> list[DraftChoice]:
    """The installed models that suit, then the catalogue's of its family. The smallest first."""
    if model.task != "chat" or _graph_problem(model):
        return []
    small_enough = model.record.facts.size * _LARGEST_SUGGESTED
    apart = {name for name, (_, each) in library.catalogue.models.items() if each.own_vocabulary}
    found: list[tuple[bool, bool, int, str, str, int]] = []
    for entry in library.entries("chat"):
        present = filter(None, (library.installed(v.name) for v in entry.variants if v.installed))
        suiting = [each for each in present if not vocabulary_or_size_problem(model, each)]
        for each in suiting:
            shown = each.display_name + (f" ({each.variant})" if len(suiting) > 1 else "")
            size = each.record.facts.size
            # Rounding to four bits costs a small model more right guesses than it saves time.
            rank = size * (2 if each.record.precision == "int4" else 1)
            found.append((size > small_enough, False, rank, each.name, shown, 0))
        offer = entry.default
        is_sibling = entry.family == model.family and not entry.imported
        is_sibling = is_sibling and apart.isdisjoint({entry.id, model.model_id})
        is_new = offer.runnable and not any(variant.installed for variant in entry.variants)
        if is_sibling and is_new and offer.size and offer.size <= small_enough:
            download = offer.download_size or offer.size
            found.append((False, True, offer.size, offer.name, entry.display_name, download))
    return [
        DraftChoice(name, shown, not missing, download, suggested=place == 0 and not large)
        for place, (large, missing, _, name, shown, download) in enumerate(sorted(found))
    ]


_Stamped = tuple[Path, int, int]
"""A file with its size and time, so that what is remembered of it goes when it changes."""


def _stamped(path: Path) -> _Stamped:
    try:
        status = path.stat()
    except OSError as error:
        raise RushlightError(f"Cannot read {path}: {error.strerror}.") from error
    return path, status.st_size, status.st_mtime_ns


def _tokenizer_of(model: InstalledModel) -> Path:
    return model.files.tokenizer_folder / TOKENIZER


@lru_cache(maxsize=256)
def _difference(model: _Stamped, draft: _Stamped) -> str:
    """Between the vocabularies of two tokenizers. Empty if there is none."""
    from rushlight.engine.tokenizer import parse_tokenizer

    sources = [(read_text(path), path) for path, *_ in (model, draft)]
    if sources[0][0] == sources[1][0]:
        return ""
    theirs, its = (parse_tokenizer(*source).get_vocab() for source in sources)
    if len(its) != len(theirs):
        return f"its vocabulary has {len(its):,} tokens, and the model's has {len(theirs):,}"
    if others := len(its.items() - theirs.items()):
        return f"their vocabularies differ in {others:,} of {len(its):,} tokens"
    return ""


def _graph_problem(model: InstalledModel) -> str | None:
    try:
        reason = _why_no_drafts(_stamped(model.files.program))
    except RushlightError as error:
        return str(error)
    return f"{model.name} cannot use drafts: {reason}." if reason else None


@lru_cache(maxsize=256)
def _why_no_drafts(program: _Stamped) -> str:
    # Imported late, so that no front waits for the runtime as it starts.
    from rushlight.engine.runtime.draft_support import why_file_has_no_drafts

    return why_file_has_no_drafts(program[0])
