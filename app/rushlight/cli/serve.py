"""`rushlight serve`: OpenAI's and Anthropic's APIs for other programs."""

from contextlib import suppress

import click

from rushlight.cli.device_flag import device_flag
from rushlight.cli.draft_flags import check_draft_flags, draft_flags
from rushlight.cli.reply_output import note, show_loading
from rushlight.cli.threads_flag import threads_flag
from rushlight.diagnostics.logs import start_logs
from rushlight.errors import RushlightError
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder
from rushlight.server import DEFAULT_HOST, DEFAULT_PORT
from rushlight.server.access import Access, is_loopback
from rushlight.signals import Terminated


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    show_default=True,
    metavar="N",
    help="0 takes any free port.",
)
@click.option(
    "--host",
    default=DEFAULT_HOST,
    show_default=True,
    metavar="ADDRESS",
    help="Where to listen. Any address but this machine's loopback needs a key.",
)
@click.option(
    "--api-key",
    envvar="RUSHLIGHT_API_KEY",
    metavar="KEY",
    help="Clients must send this. RUSHLIGHT_API_KEY keeps it out of the list of processes.",
)
@click.option(
    "--allow-origin",
    "origins",
    multiple=True,
    metavar="ORIGIN",
    help="Serve the web pages of this origin, such as http://localhost:3000. May be repeated.",
)
@click.option(
    "--model",
    metavar="NAME",
    help="Answers requests that name no model, or one of OpenAI's or Anthropic's. "
    "The default is the largest that is installed.",
)
@draft_flags
@threads_flag
@device_flag
def serve(
    port: int,
    host: str,
    api_key: str | None,
    origins: tuple[str, ...],
    model: str | None,
    draft: str | None,
    no_speculate: bool,
) -> None:
    """Serve the installed models with OpenAI's and Anthropic's APIs.

    Prints its base URL. By default only programs on this machine can ask, and no web page.
    A draft model must suit the default model, and also serves any other that it suits.
    """
    if api_key is not None and not api_key.strip():
        raise RushlightError("The API key is empty. To serve without one, leave --api-key out.")
    access, library = Access(host, api_key or "", origins), ModelLibrary(data_folder())
    if model:
        library.require_installed(model, "chat")
    check_draft_flags(library, draft, no_speculate)

    from rushlight.server.listener import Listener
    from rushlight.server.served_models import ServedModels
    from rushlight.service.drafting import Drafting
    from rushlight.service.service import Service

    service = Service(on_loading=show_loading)
    service.drafting = Drafting(enabled=not no_speculate)
    if draft:
        default = ServedModels(library, lambda: model).default()
        service.drafting = Drafting.checked(default, library.require_installed(draft, "chat"))
    start_logs(data_folder(), "serve")
    listener = Listener(library, service, port, access, lambda: model)
    with suppress(KeyboardInterrupt, Terminated):
        click.echo(listener.url)
        if not is_loopback(access.host):
            note(f"Other machines can ask at port {listener.port}. Nothing is encrypted.")
        try:
            note(f"Serving, by default with {listener.models.default().name}. Ctrl+C stops.")
        except RushlightError as error:
            note(f"Serving. Ctrl+C stops.\n{error}")
        listener.wait()
    listener.stop()
