"""Installing from files that huggingface_hub has already downloaded."""

from pathlib import Path

import huggingface_hub
import pytest
from huggingface_hub import constants

from tests.models import tiny_model
from tests.models.shelf import CHECKPOINT, PROGRAM_PATH, PUBLISHED, PUBLISHED_NAME, point_at


@pytest.fixture
def warm_cache(hub, monkeypatch):
    """Filled by huggingface_hub itself."""
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_PROGRESS_BARS", True)
    names = tiny_model.checkpoint_files()
    paths = {name: Path(huggingface_hub.hf_hub_download(CHECKPOINT, name)) for name in names}
    hub.requests.clear()
    return paths


@pytest.mark.parametrize("network", ["up", "down", "off"])
def test_the_hubs_cache_is_used(
    library, hub, program, warm_cache, closed_port, monkeypatch, network
):
    if network == "down":
        point_at(monkeypatch, closed_port)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", network == "off")
    assert library.pull("tiny").files.program.read_bytes() == program
    assert {request.method for request in hub.requests} <= {"HEAD"}
    library.remove("tiny")
    assert all(path.exists() for path in warm_cache.values())


def test_the_caches_shared_store_is_used_offline(library, program, warm_cache, monkeypatch):
    blob = warm_cache["model.safetensors"].resolve()
    shared = Path(constants.HF_HUB_CACHE, "blobs", "ab", "ab" * 32)
    shared.parent.mkdir(parents=True)
    blob.symlink_to(blob.rename(shared))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert library.pull("tiny").files.program.read_bytes() == program


def test_what_the_hubs_cache_keeps_does_not_count_as_freed(library, hub, program):
    huggingface_hub.hf_hub_download(PUBLISHED, PROGRAM_PATH, revision="v1")
    library.pull(PUBLISHED_NAME)
    assert 0 < library.remove(PUBLISHED_NAME) < len(program)


def test_a_corrupt_file_in_the_hubs_cache_is_passed_over(library, program, warm_cache):
    with warm_cache["model.safetensors"].open("r+b") as file:
        file.seek(-4, 2)
        file.write(b"\1\2\3\4")
    assert library.pull("tiny").files.program.read_bytes() == program
