import pytest

from rushlight.history.database import Database
from rushlight.history.store import FILE_NAME, Store


@pytest.fixture
def path(tmp_path):
    return tmp_path / "張 Żó #%?" / FILE_NAME


@pytest.fixture
def store(path):
    database = Database(path)
    yield Store(database, path.parent)
    database.close()


@pytest.fixture
def add_chat(store):
    """Adds a chat whose messages alternate between user and assistant."""

    def add(*texts):
        chat_id, parent_id = store.create_chat(), None
        for index, text in enumerate(texts):
            role = "assistant" if index % 2 else "user"
            parent_id = store.add_message(chat_id, parent_id, role, text).id
        return chat_id

    return add
