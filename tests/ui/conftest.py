import pytest

from rushlight.ui.theme import Theme


@pytest.fixture(scope="session", autouse=True)
def theme(qapp):
    return Theme(qapp, "light")
