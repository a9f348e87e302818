"""The login that Hugging Face's programs share. Nothing here makes a request, as its own may."""

import os
from pathlib import Path

from huggingface_hub import constants

from rushlight.errors import RushlightError


def overriding_variable() -> str | None:
    return next((n for n in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN") if os.environ.get(n)), None)


def is_stored() -> bool:
    return os.access(constants.HF_TOKEN_PATH, os.R_OK)


def remove() -> None:
    """Unlike `huggingface_hub.logout`, it leaves Git's credentials alone."""
    try:
        for path in (constants.HF_TOKEN_PATH, constants.HF_STORED_TOKENS_PATH):
            Path(path).unlink(missing_ok=True)
    except OSError as error:
        raise RushlightError(f"Cannot remove {error.filename}: {error.strerror}.") from error
