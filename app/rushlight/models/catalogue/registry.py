"""The registry: one TOML file for each family, bundled or the user's own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from rushlight.engine.sampling import SamplingOptions
from rushlight.engine.task import Task
from rushlight.errors import RushlightError
from rushlight.models.store.documents import read_document
from rushlight.models.store.names import Id, Repo, RepoPath, Revision

Positive = Annotated[int, msgspec.Meta(gt=0)]
ToolFormat = Literal[
    "bielik",
    "gemma",
    "hammer",
    "lfm",
    "llama",
    "mistral",
    "mistral-list",
    "phi",
    "qwen",
    "qwen3.5",
    "smollm3",
]

RETIRED_GRAPHS = frozenset(
    {
        "smollm2-135m-int8",
        "smollm2-135m-int4",
        "smollm2-360m-int8",
        "smollm2-360m-int4",
        "smolvlm-256m-int8",
    }
)
"""Earlier versions bundled these. A registry file that names one gets the builder."""

_BACKEND_NAMES = {"mlx": "MLX", "vulkan": "Vulkan"}


class _Strict(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt key is an error, not a silently missing value."""


class Variant(_Strict, frozen=True, kw_only=True):
    """A published file at `path`, or one made of the checkpoint, by the builder or a `graph`."""

    backend: Literal["xnnpack", "mlx", "vulkan"] = "xnnpack"
    precision: Literal["int4", "int8", "float16", "bfloat16", "float32"]
    path: RepoPath | None = None
    revision: Revision | None = None
    build: bool = False
    graph: Id | None = None
    size: Positive | None = None
    download_size: Positive | None = None
    context: Positive | None = None

    def __post_init__(self) -> None:
        if sum(map(bool, (self.path, self.build, self.graph))) != 1:
            raise ValueError("A variant needs one of `path`, `build` and `graph`")
        if self.revision and not self.path:
            raise ValueError("Only a variant with a `path` has a `revision`")
        if self.build and not (self.runnable and self.precision in ("int4", "int8", "float32")):
            raise ValueError("A variant with `build` is for xnnpack, at int4, int8 or float32")

    @property
    def built(self) -> bool:
        return self.path is None

    @property
    def id(self) -> str:
        return f"{'built' if self.built else self.backend}-{self.precision}"

    @property
    def runnable(self) -> bool:
        return self.backend == "xnnpack"


class RegistryModel(_Strict, frozen=True, kw_only=True):
    id: Id
    name: str
    task: Task = "chat"
    good_for: str = ""
    tested: bool = False
    licence: str = ""
    licence_note: str = ""
    modalities: tuple[Literal["text", "image", "audio"], ...] = ("text",)
    reasoning: bool = False
    sampling: dict[str, Any] = {}
    cache_per_token: Positive | None = None
    own_vocabulary: bool = False
    checkpoint: Repo | None = None
    checkpoint_revision: Revision = "main"
    repo: Repo | None = None
    revision: Revision = "main"
    tokenizer_repo: Repo | None = None
    tokenizer_folder: RepoPath | None = None
    default_variant: Id | None = None
    variants: Annotated[list[Variant], msgspec.Meta(min_length=1)]

    def __post_init__(self) -> None:
        if self.repo is None and any(variant.path for variant in self.variants):
            raise ValueError("A variant with a `path` needs the model's `repo`")
        if self.checkpoint is None and any(variant.built for variant in self.variants):
            raise ValueError("A variant with `build` or a `graph` needs the model's `checkpoint`")
        if self.default_variant and not self.variant(self.default_variant):
            raise ValueError(f"`default_variant` is {self.default_variant}, which it does not have")
        if len({variant.id for variant in self.variants}) < len(self.variants):
            raise ValueError("Two variants have the same backend and precision")
        try:
            SamplingOptions().changed(self.sampling)
        except RushlightError as error:
            raise ValueError(str(error).removesuffix(".")) from None

    @property
    def default(self) -> Variant:
        """The one that it names, the first built one, or else the first that runs here."""
        return min(
            self.variants, key=lambda v: (v.id != self.default_variant, not v.built, not v.runnable)
        )

    def variant(self, variant_id: str) -> Variant | None:
        return next((variant for variant in self.variants if variant.id == variant_id), None)

    def why_not_runnable(self, variant: Variant) -> str:
        if variant.runnable:
            return ""
        reason = (
            f"Phone only: {_BACKEND_NAMES[variant.backend]} files need "
            "Software Mansion's fork of ExecuTorch."
        )
        if self.default.runnable:
            reason += f" {self.id}:{self.default.id} runs here."
        return reason


class Family(_Strict, frozen=True, kw_only=True):
    format: Literal[1]
    id: Id
    name: str
    summary: str = ""
    tool_format: ToolFormat | None = None
    reasoning: bool = False
    end_tokens: tuple[str, ...] = ()
    image_brackets: tuple[str, str] | None = None
    template_markers: tuple[str, ...] = ()
    models: list[RegistryModel] = []


# What a later file of the same family can change.
_FAMILY_TRAITS = ("tool_format", "reasoning", "end_tokens", "image_brackets", "template_markers")

OTHER = Family(format=1, id="other", name="Other", summary="Models of no family that is listed.")


class Catalogue:
    """The files of `folders`. A later file adds to a family and replaces a model of the same id.

    A file that is not valid is left out and described in `problems`, so the rest stay usable.
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self.families: dict[str, Family] = {}
        self.models: dict[str, tuple[Family, RegistryModel]] = {}
        self.problems: list[str] = []
        for folder in folders:
            # Not the `._name.toml` companions that macOS leaves on foreign disks.
            for path in sorted(folder.glob("[!.]*.[Tt][Oo][Mm][Ll]"), key=lambda path: path.stem):
                try:
                    self._add(read_document(path, Family))
                except RushlightError as error:
                    self.problems.append(str(error))
        self.families.setdefault(OTHER.id, OTHER)

    def _add(self, listed: Family) -> None:
        earlier = self.families.get(listed.id, listed)
        given = {key: value for key in _FAMILY_TRAITS if (value := getattr(listed, key))}
        self.families[listed.id] = family = msgspec.structs.replace(earlier, **given)
        kin = [model for other, model in self.models.values() if other.id == family.id]
        self.models |= {model.id: (family, model) for model in (*kin, *listed.models)}

    def family(self, family_id: str) -> Family:
        if family_id.lower() not in self.families:
            raise RushlightError(
                f"There is no family {family_id!r}. Choose from {', '.join(self.families)}."
            )
        return self.families[family_id.lower()]

    def family_of_template(self, template: str) -> Family:
        """Of the families whose markers are all in a chat template, the one with the most."""
        matching = [
            family
            for family in self.families.values()
            if family.template_markers and all(m in template for m in family.template_markers)
        ]
        return max(matching, key=lambda family: len(family.template_markers), default=OTHER)

    def graph_manifests(self) -> dict[str, Path]:
        return {
            path.stem: path
            for folder in self._folders
            for path in sorted(folder.glob("graphs/[!.]*.json"))
        }
