"""Where the user's data and the bundled files live."""

import os
from pathlib import Path
from typing import Literal

import platformdirs


def data_folder() -> Path:
    """The folder for everything that Rushlight stores. It may not exist yet."""
    if chosen := os.environ.get("RUSHLIGHT_HOME"):
        return Path(chosen).expanduser().absolute()
    return platformdirs.user_data_path("rushlight", appauthor=False)


def bundled(name: Literal["registry", "resources"]) -> Path:
    """A folder that a wheel holds inside the package, and a checkout at its root."""
    package = Path(__file__).parent
    packaged = package / name
    return packaged if packaged.is_dir() else package.parents[1] / name
