import itertools
import os
import random

import pytest
from hypothesis import settings

from rushlight.engine import _native
from rushlight.engine.devices.backend import why_no_backend

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# Tests count on the CPU's bits. Those of the GPU path choose their device themselves.
os.environ.pop("RUSHLIGHT_MLX_DEVICE", None)
os.environ["RUSHLIGHT_DEVICE"] = "" if why_no_backend() else "cpu"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps every test away from the user's own data."""
    folder = tmp_path / "home"
    monkeypatch.setenv("RUSHLIGHT_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def steady_chunks(monkeypatch):
    """The runner sizes its chunks by the clock, which would let a busy machine change a test."""
    monkeypatch.setattr(
        "rushlight.engine.runtime.runner.perf_counter", itertools.count(0, 1e-6).__next__
    )


@pytest.fixture(autouse=True)
def drawn_seeds(monkeypatch):
    """A reply without a seed gets a new one each time, but the same ones on every run."""
    monkeypatch.setattr("secrets.randbits", random.Random(0).getrandbits)


_FASTEST, *_OTHER_PATHS = _native.vector_paths()


# The baseline is too slow for most tests of real models, and AVX-VNNI gives AVX2's bits.
@pytest.fixture(params=[_FASTEST, *{"avx2"}.intersection(_OTHER_PATHS)])
def vector_path(request, monkeypatch):
    """Repeats a test on this CPU's fastest path, and on AVX2. Child processes inherit it."""
    monkeypatch.setenv("RUSHLIGHT_VECTOR_PATH", request.param)
    return request.param


@pytest.fixture(scope="session")
def smollm2_install(tmp_path_factory):
    from tests.support.real_models import install

    return install(tmp_path_factory.mktemp("smollm2"), "smollm2-135m")


@pytest.fixture
def smollm2_home(smollm2_install, vector_path):
    """A data folder with the real SmolLM2-135M installed. Tests that write must copy or link it."""
    return smollm2_install


@pytest.fixture(scope="session")
def smolvlm_install(tmp_path_factory):
    from tests.support.real_vision import install

    return install(tmp_path_factory.mktemp("smolvlm"))


@pytest.fixture
def smolvlm_home(smolvlm_install, vector_path):
    """The same, with SmolVLM-256M."""
    return smolvlm_install


@pytest.fixture(scope="session")
def minilm_home(tmp_path_factory):
    """A data folder with the real all-minilm-l6-v2 installed."""
    from rushlight.models.library import ModelLibrary
    from tests.support.embedding_cases import cached_checkpoint

    cached_checkpoint("all-minilm-l6-v2")
    ModelLibrary(folder := tmp_path_factory.mktemp("minilm")).pull("all-minilm-l6-v2")
    return folder


@pytest.fixture(scope="session")
def embedder_home(tmp_path_factory):
    """A data folder with a tiny chat model, `tiny`, and a tiny embedder, `finder`."""
    from rushlight.models.library import ModelLibrary
    from rushlight.models.store.records import ImportRequest
    from tests.support.embedding_cases import write_embedder
    from tests.support.tiny import write_model

    library = ModelLibrary(folder := tmp_path_factory.mktemp("embedder-home"))
    for name, write in (("tiny", write_model), ("finder", write_embedder)):
        library.import_model(ImportRequest(str(write(tmp_path_factory.mktemp(name))), name))
    return folder


@pytest.fixture(scope="session")
def whisper_home(tmp_path_factory):
    """A data folder with the real Whisper Tiny, at int8 and at float32."""
    from tests.support.speech import EXACT, QUANTIZED, install_whisper

    return install_whisper(tmp_path_factory.mktemp("whisper"), QUANTIZED, EXACT)


@pytest.fixture(scope="session")
def tiny_home(tmp_path_factory):
    """A data folder with two tiny real programs: `tiny`, and `omni` for pictures and sound."""
    from rushlight.models.library import ModelLibrary
    from rushlight.models.store.records import ImportRequest
    from tests.support.tiny import write_model

    folder = tmp_path_factory.mktemp("tiny-home")
    for name, program in (("tiny", "llama"), ("omni", "gemma-omni")):
        path = write_model(tmp_path_factory.mktemp(name), program)
        ModelLibrary(folder).import_model(ImportRequest(str(path), name))
    return folder
