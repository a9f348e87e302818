import pytest

from tests.support.gpu_faults import FaultyGpu


@pytest.fixture
def emulated(monkeypatch):
    """MLX's CPU device stands in for the GPU, in child processes too."""
    pytest.importorskip("mlx.core")
    monkeypatch.setenv("RUSHLIGHT_MLX_DEVICE", "cpu")
    monkeypatch.setenv("RUSHLIGHT_DEVICE", "")


@pytest.fixture
def gpu(emulated, monkeypatch):
    """One that has passed its check, and fails when it is told to."""
    return FaultyGpu(monkeypatch)


@pytest.fixture
def tiny(tiny_home, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_HOME", str(tiny_home))
