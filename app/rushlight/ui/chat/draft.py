"""What is attached to the message being written, and whether it can be sent."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer, QMimeData, QObject, Signal
from PySide6.QtGui import QImage, QImageWriter

from rushlight.chat.messages import MAX_MESSAGE_CHARACTERS
from rushlight.errors import RushlightError
from rushlight.media.attach import attach_bytes
from rushlight.media.attachment import Attachment
from rushlight.ui.attachments.inspector import NeedsOtherModel, Offer
from rushlight.ui.chat.intake import Incoming, Intake
from rushlight.ui.controls.notices import Topic
from rushlight.ui.speech.transcriber import TranscriptionJob
from rushlight.ui.workspace import Workspace

MAX_ATTACHMENTS = 10
LONGEST_TYPED_PASTE = 20_000
"""More characters than this become a file, since the box would be slow to type in."""


def holds_files(data: QMimeData) -> bool:
    # An office program offers copied text as a picture too, and a browser a picture as its address.
    picture = data.hasImage() and (data.hasUrls() or not data.hasText())
    return picture or any(url.isLocalFile() for url in data.urls())


class DraftAttachments(QObject):
    changed = Signal()
    progressed = Signal()
    refused = Signal(int)
    """Something will not arrive in this chat after all, so a message that waits must stay."""
    offer_taken = Signal(object)
    folder_given = Signal(object)
    dictated = Signal(int, str)
    """A chat, and the words for its message box."""

    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self._store, self._notices = workspace.store, workspace.notices
        self._autosave, self._inspector = workspace.autosave, workspace.inspector
        self._transcriber, self._indexing = workspace.transcriber, workspace.indexing
        self.intake = Intake(workspace, self)
        self.chat_id = 0
        self.items: tuple[Attachment, ...] = ()
        self._objection_shown: RushlightError | None = None
        self._indexed: set[str] = set()
        self._inspector.changed.connect(self._on_changed)
        self.intake.changed.connect(self._reopen)
        self.intake.arrived.connect(self._on_arrived)
        self.intake.refused.connect(self.refused)
        self.intake.progressed.connect(self.progressed)
        self._transcriber.progressed.connect(self.progressed)
        self._transcriber.ended.connect(self._on_transcribed)
        self._transcriber.choices.changed.connect(self._on_changed)

    @property
    def incoming(self) -> list[Incoming]:
        return [each for each in self.intake.incoming if each.chat_id == self.chat_id]

    @property
    def transcribing(self) -> list[TranscriptionJob]:
        jobs = self._transcriber.jobs
        return [job for job in jobs if job.chat_id == self.chat_id and not job.error]

    @property
    def is_dictating(self) -> bool:
        """Whether dictated words are on their way to the message box."""
        return any(each.dictated for each in self.incoming + self.transcribing)

    @property
    def settled(self) -> list[Attachment]:
        """The items that are not being transcribed."""
        busy = [job.clip for job in self.transcribing]
        return [item for item in self.items if item not in busy]

    @property
    def is_busy(self) -> bool:
        return self.is_busy_in(self.chat_id)

    @property
    def objection(self) -> RushlightError | None:
        return self.objection_to(self.settled)

    def is_busy_in(self, chat_id: int) -> bool:
        items = self.items if chat_id == self.chat_id else self._store.draft_attachments(chat_id)
        reading = any(each.chat_id == chat_id for each in self.intake.incoming)
        hearing = any(job.chat_id == chat_id and not job.error for job in self._transcriber.jobs)
        return None in map(self._inspector.cost, items) or reading or hearing

    def objection_to(self, items: Iterable[Attachment]) -> RushlightError | None:
        costs = map(self._inspector.cost, items)
        return next((cost for cost in costs if isinstance(cost, RushlightError)), None)

    def open(self, chat_id: int) -> None:
        self.chat_id, self.items = chat_id, ()
        with self._notices.reporting():
            self.items = self._store.draft_attachments(chat_id)
        self._on_changed()

    def take(self, data: QMimeData) -> bool:
        """Attach what was pasted or dropped. False if it is text for the box."""
        if paths := [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]:
            self.add_files(paths)
        elif holds_files(data):
            name = "Pasted picture.png"
            if encoded := bytes(data.data("image/png").data()):
                self.add(name, partial(attach_bytes, encoded, name))
            else:
                self.add(name, partial(_attach_picture, QImage(data.imageData()), name))
        elif LONGEST_TYPED_PASTE < len(text := data.text()) <= MAX_MESSAGE_CHARACTERS:
            name = "Pasted text.txt"
            self.add(name, partial(attach_bytes, text.encode(errors="replace"), name))
        else:
            return False
        return True

    def add_files(self, paths: list[Path]) -> None:
        files = []
        for path in paths:
            if os.path.isdir(path):  # noqa: PTH112 - `Path.is_dir` raises without permission
                self.folder_given.emit(path)
            else:
                files.append(path)
        if len(files) > self._room:
            many = f"These {len(files):,} files were"
            self._refuse_surplus(many if len(files) > 1 else f"{files[0].name} was")
            return
        for path in files:
            self.intake.read_file(self.chat_id, path)

    def add(self, name: str, read: Callable[[], Attachment]) -> None:
        if self._room:
            self.intake.read(Incoming(self.chat_id, name), read)
        else:
            self._refuse_surplus(f"{name} was")

    def add_recording(self, name: str, read: Callable[[], Attachment], dictated: bool) -> None:
        self.intake.read_recording(Incoming(self.chat_id, name, dictated), read)

    def cancel(self, work: Incoming | TranscriptionJob) -> None:
        """A clip that the model can hear stays, unless it was dictation."""
        self.refused.emit(work.chat_id)
        if isinstance(work, Incoming):
            self.intake.cancel(work)
        elif work.dictated or isinstance(self._inspector.cost(work.clip), RushlightError):
            self.remove(work.clip)
        else:
            self._transcriber.cancel(work.chat_id, work.clip)
            self._on_changed()

    def cancel_dictation(self) -> None:
        for work in self.incoming + self.transcribing:
            if work.dictated:
                self.cancel(work)

    def transcribe(self, clip: Attachment) -> None:
        self._transcribe(self.chat_id, clip, dictated=False)

    def remove(self, item: Attachment) -> None:
        self.replace(other for other in self.items if other != item)

    def exchange(self, old: Attachment, new: Attachment) -> None:
        self.replace(new if item == old else item for item in self.items)

    def replace(self, items: Iterable[Attachment]) -> None:
        kept = tuple(items)
        for gone in set(self.items) - set(kept):
            self._transcriber.cancel(self.chat_id, gone)
        self._store.hold_draft_attachments(self.chat_id, kept)
        self._autosave.soon()
        self._reopen()

    def explain(self, error: RushlightError, topic: Topic = "attachment") -> None:
        """Post the error, with the way out if there is one."""
        offer: Offer | None = error.offer if isinstance(error, NeedsOtherModel) else None
        if clip := next((c for c in self._unheard() if self._inspector.cost(c) is error), None):
            if job := self._transcriber.job_for(self.chat_id, clip):
                self._explain_failure(job)
                return
            self._transcriber.choices.offer.propose(f"{error} To transcribe it, get")
            if not (offer and offer.installed):
                return
        if offer is None:
            self._notices.post(topic, str(error))
            return

        def take_offer() -> None:
            self._notices.clear("action")
            self.offer_taken.emit(offer)

        verb = "Switch to" if offer.installed else "Get"
        self._notices.post(topic, str(error), (f"{verb} {offer.display_name}", take_offer))

    @property
    def _room(self) -> int:
        return max(0, MAX_ATTACHMENTS - len(self.items) - len(self.incoming))

    def _refuse_surplus(self, subject: str) -> None:
        text = f"{subject} not attached: a message can have {MAX_ATTACHMENTS} attachments."
        self._notices.post("action", text)

    def _reopen(self) -> None:
        self.open(self.chat_id)

    def _unheard(self) -> list[Attachment]:
        """The clips that the chosen model can only read."""
        clips = (item for item in self.items if item.kind == "audio")
        return [clip for clip in clips if isinstance(self._inspector.cost(clip), NeedsOtherModel)]

    def _transcribe(self, chat_id: int, clip: Attachment, *, dictated: bool) -> None:
        self._notices.clear("attachment")
        if not self._transcriber.start(chat_id, clip, dictated=dictated):
            self.refused.emit(chat_id)
            self._transcriber.choices.offer.propose("To transcribe it, get")
        self._reopen()

    def _explain_failure(self, job: TranscriptionJob) -> None:
        def try_again() -> None:
            with self._notices.reporting():
                if job.clip in self._store.draft_attachments(job.chat_id):
                    self._transcribe(job.chat_id, job.clip, dictated=job.dictated)

        kept = " The recording stays in the draft." if job.dictated else ""
        self._notices.post("attachment", job.error + kept, ("Try again", try_again))

    def _on_arrived(self, coming: Incoming, item: Attachment) -> None:
        if coming.dictated:
            self._transcribe(coming.chat_id, item, dictated=True)

    def _on_transcribed(self, job: TranscriptionJob, text: str) -> None:
        if not text:
            self.refused.emit(job.chat_id)
        if text and job.dictated:
            self.dictated.emit(job.chat_id, text)
        self._reopen()
        if job.error:
            self._explain_failure(job)
        elif not text:
            self._notices.post("action", "No speech was heard.", error=False, seconds=8)

    def _on_changed(self) -> None:
        for clip in self._unheard():
            if self._transcriber.job_for(self.chat_id, clip) is None:
                self._transcriber.start(self.chat_id, clip)
        if (objection := self.objection) is not self._objection_shown:
            if self._objection_shown:
                self._transcriber.choices.offer.withdraw()
            self._objection_shown = objection
            self._notices.clear("attachment")
            if objection:
                self.explain(objection)
        self._index_what_is_searched()
        self.changed.emit()

    def _index_what_is_searched(self) -> None:
        for item in self.items:
            estimate = self._inspector.estimate(item)
            if estimate and estimate.way == "search" and item.digest not in self._indexed:
                self._indexed.add(item.digest)
                self._indexing.index([item])


def _attach_picture(picture: QImage, name: str) -> Attachment:
    file = QBuffer()
    QImageWriter(file, b"png").write(picture)
    return attach_bytes(bytes(file.data().data()), name)
