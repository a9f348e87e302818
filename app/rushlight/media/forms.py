"""The shapes in which a model's encoders take pictures and sound."""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ImageForm:
    height: int
    width: int
    rows: int
    """How many positions of the context a picture takes."""
    fit: Literal["letterbox", "stretch"] = "letterbox"


@dataclass(frozen=True)
class AudioForm:
    """A call takes `shortest` samples and any number of `step`s more, up to `longest`."""

    shortest: int
    step: int
    longest: int
    samples_per_row: int
    masked: bool
    """The encoder is told how many samples are real, and says which rows are."""

    def pieces(self, samples: int) -> list[int]:
        """The lengths that a clip is cut into."""
        return [min(self.longest, samples - start) for start in range(0, samples, self.longest)]

    def padded(self, samples: int) -> int:
        return self.shortest + self.step * math.ceil(max(samples - self.shortest, 0) / self.step)

    def rows(self, samples: int) -> int:
        """How many positions a clip takes. A mask may leave out one more row of each piece."""
        lengths = (
            piece if self.masked else self.padded(piece) - self.shortest + self.step
            for piece in self.pieces(samples)
        )
        return sum(math.ceil(length / self.samples_per_row) for length in lengths)
