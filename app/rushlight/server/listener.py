"""The server on a thread of its own, for the command and the window alike."""

import asyncio
import socket
from threading import Thread

import uvicorn

from rushlight.errors import RushlightError
from rushlight.models.library import ModelLibrary
from rushlight.server.lending import Lender
from rushlight.server.line import Line
from rushlight.server.routes import make_app


class Listener:
    """Takes connections from construction on. Port 0 means any free one."""

    def __init__(self, library: ModelLibrary, lend: Lender, port: int) -> None:
        try:
            listening = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            reason = (error.strerror or str(error)).partition(" (while")[0]
            raise RushlightError(f"Cannot listen on port {port}: {reason}.") from error
        self.url = f"http://127.0.0.1:{listening.getsockname()[1]}/v1"
        # Connections inherit this. Without it, a reply's body waits for its headers' receipt.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.line = Line(lend)
        config = uvicorn.Config(
            make_app(library, self.line),
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        self._server = _Server(config, self.line)
        self._thread = Thread(
            target=lambda: asyncio.run(self._server.serve([listening])), name="server", daemon=True
        )
        self._thread.start()

    def wait(self) -> None:
        # In steps, because on Windows Ctrl+C does not interrupt a join.
        while self._thread.is_alive():
            self._thread.join(0.5)

    def stop(self) -> None:
        """Cancels every request, and does not wait for the model to notice."""
        self._server.should_exit = True
        self._thread.join()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, line: Line) -> None:
        super().__init__(config)
        self._line = line

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._line.close()
        await super().shutdown(sockets)
