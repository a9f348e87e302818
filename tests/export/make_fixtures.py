"""Writes tests/models/fixtures again. Needs the `export` extra and a few minutes.

python -m tests.export.make_fixtures
"""

import hashlib
import json
import tempfile
from pathlib import Path

from rushlight.export.folder import export_folder
from rushlight.export.recipe import Recipe
from tests.models import tiny_model


def export_tiny(folder, seed, precision, manifest=None):
    source = tiny_model.write_files(
        folder / f"checkpoint-{seed}", tiny_model.checkpoint_files(seed)
    )
    recipe = Recipe(precision, tiny_model.CONTEXT, tiny_model.CHUNK)
    return export_folder(source, folder / f"{precision}-{seed}", recipe, manifest)


def main():
    digests = {}
    with tempfile.TemporaryDirectory() as folder:
        for precision in ("int8", "int4"):
            manifest = tiny_model.GRAPHS / f"tiny-{precision}.json"
            export_tiny(Path(folder), tiny_model.GRAPH_SEED, precision, manifest)
            other = export_tiny(Path(folder), tiny_model.OTHER_SEED, precision)
            digests[precision] = hashlib.sha256(other.read_bytes()).hexdigest()
    tiny_model.EXPORTED.write_text(json.dumps(digests, indent=2) + "\n")


if __name__ == "__main__":
    main()
