"""What a model is held to: the catalogue's reference for it, or a sibling's results."""

from dataclasses import dataclass
from pathlib import Path

from rushlight.lab.sweep.results import ModelResult
from rushlight.lab.sweep.traits import Traits
from rushlight.models.store.documents import read_document
from rushlight.paths import bundled


@dataclass(frozen=True)
class Standard:
    whose: str
    """As a message names it, such as "the checkpoint's"."""
    traits: Traits
    predictions: Path | None = None
    """Those of the checkpoint at float32, along the probe text."""
    perplexity: float | None = None


def catalogue_standards() -> dict[str, Standard]:
    """By model id."""
    return {
        path.stem: Standard(
            "the checkpoint's", read_document(path, Traits), path.with_suffix(".npz")
        )
        for path in sorted((bundled("resources") / "sweep" / "references").glob("*.json"))
    }


def standard_of(result: ModelResult | None, whose: str) -> Standard | None:
    """None for a model that did not load, and for results older than traits."""
    if not result or not result.traits:
        return None
    return Standard(whose, result.traits, perplexity=result.figures.get("perplexity"))
