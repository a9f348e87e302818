"""What an evaluation is to measure, checked before any model is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass

from rushlight.engine.files import read_tokenizer_config
from rushlight.engine.tokenizer import Tokenizer
from rushlight.errors import RushlightError
from rushlight.lab.evaluation.answers import MAX_TOKENS
from rushlight.lab.evaluation.dataset import Item
from rushlight.lab.evaluation.reference import Reference
from rushlight.lab.evaluation.texts import WINDOW, cut_windows
from rushlight.models.library import InstalledModel, ModelLibrary

BUILT_IN_TEXT, BUILT_IN_SET = "the built-in text", "the built-in set"


@dataclass(frozen=True)
class EvalPlan:
    models: Sequence[InstalledModel]
    """The others are held to the first, or in KL to `reference` if there is one."""
    text: str = ""
    items: Sequence[Item] = ()
    timed: bool = True
    reference: Reference | None = None
    keep_reference: bool = False
    window: int | None = None
    """None takes the usual one, or the shortest context."""
    max_tokens: int = MAX_TOKENS
    text_name: str = BUILT_IN_TEXT
    set_name: str = BUILT_IN_SET

    @property
    def window_length(self) -> int:
        if self.reference:
            return self.reference.window or max(map(len, self.reference.windows))
        return self.window or min(WINDOW, *(model.record.facts.context for model in self.models))

    def checked_windows(self, model: InstalledModel) -> list[list[int]]:
        """Those that `model` is to score. Refuses a window or a prompt that it cannot take."""
        folder, context = model.files.tokenizer_folder, model.record.facts.context
        tokenizer = Tokenizer(folder, read_tokenizer_config(folder).chat_template)
        for item in self.items:
            text = item.system + item.prompt
            # No token is shorter than a byte.
            if len(text.encode()) >= context and (size := len(tokenizer.encode(text))) >= context:
                raise RushlightError(
                    f"{self.set_name}, line {item.line}: the prompt has {size:,} tokens, "
                    f"and {model.name} has a context of {context:,}."
                )
        if self.reference and not self.reference.text:
            windows = self.reference.windows
        elif text := (self.reference.text if self.reference else self.text):
            windows = cut_windows(tokenizer, text, self.window_length)
        else:
            return []
        if (longest := max(map(len, windows))) > context:
            raise RushlightError(
                f"A window of {longest:,} tokens does not fit {model.name}, "
                f"which has a context of {context:,}."
            )
        if self.reference and windows != self.reference.windows:
            raise RushlightError(
                f"{model.name} cuts the reference's text into other tokens than "
                f"{self.reference.model} did, so their tokenizers differ and there is no KL."
            )
        return windows


def installed_variants(library: ModelLibrary, model_id: str) -> list[InstalledModel]:
    entries = (entry for entry in library.entries("chat") if entry.id == model_id)
    names = (variant.name for entry in entries for variant in entry.variants if variant.installed)
    return [model for name in names if (model := library.installed(name))]


def largest_first(models: Sequence[InstalledModel]) -> list[InstalledModel]:
    """The largest file has lost least to rounding, so it is the natural reference."""
    return sorted(models, key=lambda model: -model.record.facts.size)
