"""A stored reply as input to the lab, and saving a branch of it to the history."""

from dataclasses import dataclass
from threading import Event

from msgspec.structs import replace

from rushlight.chat.messages import Message, Timings
from rushlight.errors import RushlightError
from rushlight.history.records import Generation, StoredMessage
from rushlight.lab.replay import Exchange
from rushlight.media.attachment import Attachment
from rushlight.models.library import InstalledModel
from rushlight.service.folder_documents import documents_given, with_documents
from rushlight.service.requests import RequestBuilder, new_generation
from rushlight.ui.lab.workbench import Workbench


@dataclass(frozen=True)
class StoredReply:
    path: tuple[StoredMessage, ...]
    """From the chat's first message to the reply."""
    model: InstalledModel
    generation: Generation
    """For an edited or imported reply, which has none, that of the chosen model."""
    documents: tuple[Attachment, ...]
    """Those of the chat's folder that the reply was given."""

    @classmethod
    def read(cls, bench: Workbench, reply: StoredMessage) -> "StoredReply":
        store, path = bench.workspace.store, [reply]
        while (parent := path[-1].parent_id) is not None:
            path.append(store.message(parent))
        if (generation := reply.generation) and generation.model:
            name = bench.picker.name_if_installed(generation.model, generation.variant)
            if name is None:
                label = generation.model_label or generation.model
                raise RushlightError(f"{label} wrote that reply, and is not installed.")
            model = bench.model(name)
        else:
            model = bench.model(bench.chosen_name)
            generation = new_generation(model, store.settings_in_force(reply.chat_id))
        documents = documents_given(
            generation.reading, path, store.folders.documents_for(reply.chat_id)
        )
        return cls(tuple(reversed(path)), model, generation, documents)

    @property
    def message(self) -> StoredMessage:
        return self.path[-1]

    def exchange(self, requests: RequestBuilder, cancel: Event) -> Exchange:
        """Reads files and compiles grammars, so it is for the model's thread."""
        made = self.generation
        settings = replace(
            made.settings,
            sampling=made.settings.sampling | {"seed": made.seed},
            # `read_file` is offered only with a granted folder. Any will do: no call is run.
            granted_folder=str(requests.home),
        )
        request = requests.make(self.path, settings, False, cancel)
        return Exchange.of_stored(with_documents(request, self.documents), made)

    def add_branch(self, bench: Workbench, branch: tuple[Message, bool]) -> None:
        """As another version of the reply. Unless it has ended, it goes on in the chat."""
        (start, ends), reply, workspace = branch, self.message, bench.workspace
        workspace.turns.require_idle()
        if workspace.store.chat(reply.chat_id) is None:
            raise RushlightError("That reply's chat has been deleted.")
        generation = replace(
            self.generation,
            tokens=start.tokens,
            finish_reason="stop" if ends else "cancelled",
            error="",
            timings=Timings(),
            choice_probabilities=(),
        )
        added = workspace.store.add_message(
            reply.chat_id,
            reply.parent_id,
            "assistant",
            start.content,
            start.reasoning,
            generation,
            rounds=start.rounds,
            sources=reply.sources,
        )
        chosen = bench.picker.choose(self.model.name)
        bench.chat.open(reply.chat_id, added.id)
        if chosen and not ends:
            with workspace.notices.reporting():
                workspace.turns.resume(added, generation.settings)
