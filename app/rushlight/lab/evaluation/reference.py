"""What one model predicted along a text, kept so that others can be held to it. It is an `.npz`."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from rushlight.errors import RushlightError
from rushlight.lab.evaluation.sketch import BEST, SAMPLED, Sketch, normalized, sketch_of

FORMAT = 1
_MOST_BYTES = 4 * 10**9
_BLOCK = 32


class _About(msgspec.Struct):
    format: int
    model: str = ""
    text: str = ""
    window: int = 0


class Reference(msgspec.Struct, frozen=True):
    windows: list[list[int]]
    sketch: Sketch
    """A row for each id of each window but its first."""
    model: str = ""
    text: str = ""
    """Empty if only the ids are known, as for logits from another program."""
    window: int = 0

    def part(self, number: int, first_row: int) -> "Reference":
        ids = self.windows[number]
        return Reference([ids], self.sketch[first_row : first_row + len(ids) - 1])

    def to_bytes(self) -> bytes:
        about = msgspec.json.encode(_About(FORMAT, self.model, self.text, self.window))
        np.savez(
            file := io.BytesIO(),
            about=np.frombuffer(about, np.uint8),
            tokens=np.concatenate(self.windows).astype(np.int32),
            lengths=np.array([len(ids) for ids in self.windows], np.int32),
            ids=self.sketch.ids,
            log_probabilities=self.sketch.log_probabilities,
        )
        return file.getvalue()

    @staticmethod
    def from_bytes(data: bytes, name: str) -> "Reference":
        return _read(io.BytesIO(data), name)


def read_reference(path: Path) -> Reference:
    """Ours, or another program's arrays `tokens` and `logits`."""
    try:
        with path.open("rb") as file:
            reference = _read(file, str(path))
    except OSError as error:
        raise RushlightError(f"Cannot read {path}: {error.strerror}.") from error
    return msgspec.structs.replace(reference, model=reference.model or path.name)


def _read(file: IO[bytes], name: str) -> Reference:
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                raise RushlightError(f"it holds more than {_MOST_BYTES // 10**9} GB")
        file.seek(0)
        with np.load(file, allow_pickle=False) as arrays:
            return _from_sketch(arrays) if "about" in arrays else _from_logits(arrays)
    except zipfile.BadZipFile:
        cause = "it is not an .npz file, or it is damaged"
    except (RushlightError, KeyError, ValueError, TypeError, EOFError, zlib.error) as error:
        cause = str(error.args[0])
    except MemoryError:
        cause = "its arrays do not fit in memory"
    raise RushlightError(f"{name} cannot be used as a reference: {cause.rstrip('.')}.")


def _from_sketch(arrays: Mapping[str, Any]) -> Reference:
    about = msgspec.json.decode(arrays["about"].tobytes(), type=_About)
    if about.format > FORMAT:
        raise RushlightError(f"it has format {about.format}, which needs a newer Rushlight")
    tokens, lengths, ids = (_whole(arrays, name) for name in ("tokens", "lengths", "ids"))
    sketch = Sketch(ids, arrays["log_probabilities"].astype(np.float32))
    if not (
        tokens.shape == (lengths.sum(),)
        and lengths.min() > 1
        and ids.shape == sketch.log_probabilities.shape
        and ids.shape == (len(tokens) - len(lengths), BEST + SAMPLED)
        and (sketch.log_probabilities <= 0).all()
        and np.isfinite(sketch.log_probabilities).all()
    ):
        raise RushlightError("its arrays do not belong together")
    windows = [part.tolist() for part in np.split(tokens, np.cumsum(lengths)[:-1])]
    return Reference(windows, sketch, about.model, about.text, about.window)


def _from_logits(arrays: Mapping[str, Any]) -> Reference:
    if "tokens" not in arrays or "logits" not in arrays:
        found = ", ".join(sorted(arrays)) or "none"
        raise RushlightError(f"it needs the arrays `tokens` and `logits`, and has {found}")
    tokens, logits = np.atleast_2d(_whole(arrays, "tokens")), arrays["logits"]
    logits = logits[None] if logits.ndim == 2 else logits
    if tokens.ndim != 2 or logits.shape[:-1] != tokens.shape or tokens.shape[1] < 2:
        raise RushlightError(
            f"`logits` needs a row after each of two or more tokens, but `tokens` has the shape "
            f"{tokens.shape} and `logits` {logits.shape}"
        )
    if logits.dtype.kind != "f":
        raise RushlightError(f"`logits` must be floats, not {logits.dtype}")
    parts = [
        sketch_of(normalized(rows[first : first + _BLOCK].astype(np.float32)))
        for rows in logits[:, :-1]
        for first in range(0, len(rows), _BLOCK)
    ]
    return Reference(tokens.tolist(), Sketch.join(parts), window=tokens.shape[1])


def _whole(arrays: Mapping[str, Any], name: str) -> Any:
    values = arrays[name]
    if values.dtype.kind not in "iu" or not values.size or values.min() < 0:
        raise RushlightError(f"`{name}` must be whole numbers from 0")
    return values
