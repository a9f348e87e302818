"""llama.cpp's own server on loopback, which is where its speculation is."""

import socket
import subprocess
import time
from contextlib import contextmanager

import httpx2

_START_S = 120


@contextmanager
def llama_server(program, gguf, threads, flags=()):
    """Yields a function from a prompt's ids and `SamplingOptions` to the reply's timings."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "-m", gguf, "-t", threads, "-c", 2048, "-np", 1, "--port", port, *flags]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    client = httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False)

    def complete(prompt, sampling):
        shared = ("temperature", "top_k", "top_p", "min_p", "seed")
        asked = {name: getattr(sampling, name) for name in shared}
        asked |= {"prompt": prompt, "n_predict": sampling.max_tokens}
        asked["logit_bias"] = [[token, False] for token in sampling.banned_tokens]
        return client.post("/completion", json=asked).raise_for_status().json()["timings"]

    with client, subprocess.Popen([*map(str, command)], **quiet) as server:
        try:
            _wait_until_ready(server, client)
            yield complete
        finally:
            server.terminate()


def _wait_until_ready(server, client):
    deadline = time.monotonic() + _START_S
    while server.poll() is None and time.monotonic() < deadline:
        try:
            if client.get("/health").is_success:
                return
        except httpx2.TransportError:
            pass
        time.sleep(0.1)
    raise SystemExit(f"This did not start: {' '.join(server.args)}")
