import importlib.util

import pytest

from tests.support.architectures import build, write_checkpoint

collect_ignore_glob = [] if importlib.util.find_spec("mlx") else ["test_*.py"]


@pytest.fixture(autouse=True)
def on_mlx_cpu(monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_MLX_DEVICE", "cpu")


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Gives the path of an architecture's tiny build."""
    paths = {}

    def path_of(name, precision="float32"):
        if (name, precision) not in paths:
            folder = write_checkpoint(tmp_path_factory.mktemp("built"), name)
            paths[name, precision] = build(folder, precision)
        return paths[name, precision]

    return path_of
