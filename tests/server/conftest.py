import threading

import anthropic
import openai
import pytest

from rushlight.models.library import ModelLibrary
from rushlight.server.listener import Listener
from rushlight.service.service import Service
from tests.support.scripted import scripted_chat


@pytest.fixture
def serve(tiny_home):
    """Starts a server and gives OpenAI's client for it. Without replies, the models are real.

    Anthropic's client is its `anthropic`.
    """
    started = []

    def serve(*replies, load=None, access=None, home=tiny_home, **options):
        chat = scripted_chat(*replies, **options) if replies else None
        load = (lambda files: chat) if chat else load
        service = Service(loader=lambda files, *_: load(files)) if load else Service()
        listener = Listener(ModelLibrary(home), service, 0, access)
        client = openai.OpenAI(base_url=listener.url, api_key="none", max_retries=0, timeout=60)
        client.listener, client.service, client.scripted = listener, service, chat
        client.anthropic = anthropic.Anthropic(
            base_url=listener.url.removesuffix("/v1"), api_key="none", max_retries=0, timeout=60
        )
        started.append(client)
        return client

    yield serve
    for client in started:
        client.close()
        client.anthropic.close()
        client.listener.stop()
    # Stopping does not wait for the model, whose thread would run on into the next test.
    for thread in threading.enumerate():
        if thread.name.startswith("served request"):
            thread.join(60)
            assert not thread.is_alive()
