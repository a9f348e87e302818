"""`rushlight transcribe`: a recording to its text."""

import json
from pathlib import Path

import click

from rushlight.cli.device_flag import device_flag
from rushlight.cli.models import pull_with_progress
from rushlight.cli.progress_bar import progress_bar
from rushlight.cli.reply_output import cancel_on_interrupt, note
from rushlight.cli.terminal import printable
from rushlight.cli.threads_flag import threads_flag
from rushlight.errors import RushlightError
from rushlight.media.languages import language_code
from rushlight.media.transcript import Transcript, TranscriptionProgress
from rushlight.models.library import USUAL_MODELS, ModelLibrary
from rushlight.models.progress import Progress, Stage
from rushlight.paths import data_folder
from rushlight.service.service import Service

_USUAL = USUAL_MODELS["transcription"]


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "-m",
    "--model",
    metavar="MODEL",
    help=f"Installed if need be. Default: {_USUAL}, or another that is installed.",
)
@click.option("--language", metavar="CODE", help="Such as de, or German. Default: detected.")
@click.option("--prompt", metavar="TEXT", default="", help="Names and spellings to expect.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "srt", "vtt", "json"], case_sensitive=False),
    default="text",
    help="Plain text, subtitles, or JSON with the language and times.",
)
@threads_flag
@device_flag
def transcribe(file: Path, model: str | None, language: str | None, prompt: str, form: str) -> None:
    """Print what is said in FILE, a recording or a video."""
    from rushlight.media.clips import Recording

    # Whatever is wrong with these is refused before any download.
    sound, language = Recording.of_file(file), language_code(language)
    library = ModelLibrary(data_folder())
    installed = None if model else library.installed_for("transcription")
    installed = installed or pull_with_progress(library, model or _USUAL, task="transcription")
    reports: list[TranscriptionProgress] = []
    try:
        with cancel_on_interrupt() as cancel, progress_bar(printable(sound.name)) as show:

            def on_progress(progress: TranscriptionProgress) -> None:
                reports.append(progress)
                show(Progress(Stage.TRANSCRIBING, int(progress.done), int(progress.total)))

            transcript = Service().transcribe(
                installed, sound, cancel, language=language, prompt=prompt, on_progress=on_progress
            )
    except RushlightError:
        # After Ctrl+C, or damage near the end of a long file, the rest is still worth having.
        if segments := tuple(segment for report in reports for segment in report.segments):
            partial = Transcript(language or "", reports[-1].done, segments)
            click.echo(_written(partial, form), nl=False)
        raise
    if not transcript.segments:
        note(f"No speech was found in {sound.name}.")
    click.echo(_written(transcript, form), nl=False)


def _written(transcript: Transcript, form: str) -> str:
    if form == "json":
        whole = {
            "text": transcript.text,
            "language": transcript.language or None,
            "duration": round(transcript.seconds, 2),
            "segments": [
                {"start": each.start, "end": each.end, "text": each.text.strip()}
                for each in transcript.segments
            ],
        }
        return json.dumps(whole, ensure_ascii=False) + "\n"
    if form == "text":
        return transcript.text and printable(transcript.text) + "\n"
    return printable(transcript.srt() if form == "srt" else transcript.vtt())
