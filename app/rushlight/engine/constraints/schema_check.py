"""Whether jsonschema can judge values by a schema. Unlike llguidance, it uses Python's `re`."""

from typing import Any

import jsonschema
from jsonschema.protocols import Validator

from rushlight.errors import RushlightError


def check_schema(
    schema: dict[str, Any], name: str, dialect: type[Validator] = jsonschema.Draft202012Validator
) -> None:
    """`name` says in an error what the schema is."""
    try:
        dialect.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise RushlightError(f"In {name}, at {error.json_path}, {error.message}.") from None
    except (RecursionError, OverflowError):
        raise RushlightError(f"In {name}, something is too large or nested too deeply.") from None
