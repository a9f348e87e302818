"""What an answer can be held to."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from rushlight.engine.constraints.formats import OutputFormat
from rushlight.errors import RushlightError


@dataclass(frozen=True)
class Format:
    """Made by one of its four class methods, which check it at once. It suits any model."""

    _inner: OutputFormat

    @classmethod
    def choice(cls, *options: str) -> Self:
        """Exactly one of these texts."""
        if not all(isinstance(option, str) for option in options):
            raise RushlightError("Give each option as a text: Format.choice('yes', 'no').")
        return cls(OutputFormat("choice", choices=options))

    @classmethod
    def regex(cls, pattern: str) -> Self:
        """Text that matches as a whole."""
        return cls(OutputFormat("regex", pattern))

    @classmethod
    def schema(cls, schema: Mapping[str, Any]) -> Self:
        """JSON that fits this JSON schema."""
        try:
            text = json.dumps(dict(schema))
        except (TypeError, ValueError) as error:
            raise RushlightError(f"The schema must be a mapping of JSON: {error}.") from error
        return cls(OutputFormat("schema", text))

    @classmethod
    def grammar(cls, gbnf: str) -> Self:
        """A sentence of this GBNF grammar."""
        return cls(OutputFormat("grammar", gbnf))
