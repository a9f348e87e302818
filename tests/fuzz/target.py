"""What a parser gives the fuzzer."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from rushlight.errors import RushlightError


@dataclass(frozen=True)
class Target:
    read: Callable[[bytes], None]
    """Parses an input, uses the result as the application does, and asserts what must hold."""
    seeds: list[bytes]
    """Sound inputs."""
    mutate: Callable[[bytes, Random], bytes]

    def accepts(self, data):
        """A refusal is in order. Any other exception is a finding."""
        try:
            self.read(data)
        except RushlightError as refusal:
            assert str(refusal).strip()
            return False
        return True


def as_text(data):
    return data.decode(errors="replace")
