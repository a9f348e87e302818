"""A model that a sweep takes by its path, as a CI job has it. Nothing is copied or installed."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from rushlight.engine.files import ModelFiles, read_tokenizer_config
from rushlight.engine.task import require_task
from rushlight.errors import RushlightError
from rushlight.models.catalogue.registry import OTHER, Catalogue, Family
from rushlight.models.catalogue.sources import (
    TOKENIZER_FILES,
    LocalProgram,
    default_name,
    parse_source,
    typed_path,
)
from rushlight.models.library import InstalledModel
from rushlight.models.store.names import IMPORTED, suggest_name
from rushlight.models.store.records import Facts, Install


@dataclass(frozen=True)
class Export:
    name: str
    """With the model's id and a colon first, if the user has said which model it is."""
    source: LocalProgram

    def family(self, catalogue: Catalogue) -> Family:
        model_id, is_variant, _ = self.name.partition(":")
        if is_variant and model_id in catalogue.models:
            return catalogue.models[model_id][0]
        with suppress(RushlightError):  # The load reports it.
            config = read_tokenizer_config(self.source.tokenizer_folder)
            return catalogue.family_of_template(config.chat_template)
        return OTHER

    def open(self, catalogue: Catalogue) -> InstalledModel:
        program, folder = self.source.program, self.source.tokenizer_folder
        family, facts = self.family(catalogue), Facts.read(program)
        require_task(program.name, facts.task, "chat")
        model_id = self.name.partition(":")[0]
        record = Install(
            model_id=model_id,
            variant=IMPORTED,
            display_name=self.name,
            family=family.id,
            program=str(program),
            tokenizer_files=tuple(name for name in TOKENIZER_FILES if (folder / name).exists()),
            facts=facts,
        )
        files = ModelFiles(
            program, folder, family.end_tokens, family.tool_format, family.image_brackets
        )
        return InstalledModel(self.name, model_id, IMPORTED, self.name, family, files, {}, record)


def is_path(name: str, model_ids: Sequence[str]) -> bool:
    """A model's name wins over a folder of that name, which `./` then chooses."""
    if "/" in name or os.sep in name:
        return True
    return name.lower() not in model_ids and (name.endswith(".pte") or os.path.lexists(name))


def find_exports(paths: Sequence[str], model_id: str | None, catalogue: Catalogue) -> list[Export]:
    exports: dict[str, Export] = {}
    for source in dict.fromkeys(map(_program_at, paths)):
        name = default_name(source)
        if model_id:
            name = f"{suggest_name(model_id)}:{name}"
        elif name in catalogue.models:
            name += "-export"  # A folder's name is no proof of which model it holds.
        if name in exports:
            raise RushlightError(
                f"{exports[name].source.program} and {source.program} would both be called "
                f"{name}. Rename one, or its folder."
            )
        exports[name] = Export(name, source)
    return list(exports.values())


def _program_at(path: str) -> LocalProgram:
    source = parse_source(str(typed_path(path)))
    if not isinstance(source, LocalProgram):
        raise RushlightError(f"{path} is a checkpoint, not a .pte. Import it, and sweep its name.")
    return source
