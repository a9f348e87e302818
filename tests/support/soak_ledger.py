"""What the history should hold after a random user's work, found without the window's help."""

from collections import Counter
from contextlib import closing
from threading import Event

import pytest

from rushlight.chat.grounding import ground
from rushlight.chat.messages import Message, TurnRequest
from rushlight.chat.session import Chat
from rushlight.engine.sampling import SamplingOptions
from rushlight.errors import TooLong
from rushlight.models.library import ModelLibrary
from tests.support.random_user import WORD


class Ledger:
    def __init__(self, user):
        self._user, self._app = user, user.app
        self._library = ModelLibrary(user.app.window.home)
        self._asked, self._unchecked, self._kept = None, [], {}
        self.endings, self.answers = Counter(), set()
        user.app.turns.started.connect(self._on_started)

    def check_replies(self):
        """Each is written again by a model that is loaded for it alone."""
        self._note_ending()
        for name, messages, sampling, reply in self._unchecked:
            made, continuing = reply.generation, messages[-1].role == "assistant"
            chat = Chat.load(self._library.installed(name).files)
            options = SamplingOptions().changed(sampling | {"seed": made.seed})
            asked = ground(messages) if continuing else ground((*messages, _as_message(reply)))[:-1]
            events = chat.respond(TurnRequest(asked, options, None, continuing), Event())
            if made.overflowed:
                with closing(chat), pytest.raises(TooLong):
                    next(events)
                assert _words_of(reply) == _words_of(messages[-1]), f"Changed: {reply}"
                continue
            *_, alone = events
            chat.close()
            assert made.model == name, f"Another model wrote {reply}"
            own = {item.digest for message in messages for item in message.attachments}
            assert {each.digest for each in reply.sources} <= own, f"Another chat's file: {reply}"
            if made.tokens or not continuing:  # Or else the count includes the reply's old part.
                assert made.prompt_tokens == len(alone.prompt_tokens), f"Wrong prompt: {reply}"
            stored, expected = _words_of(reply), _words_of(alone)
            if made.finish_reason in ("cancelled", "repeated"):
                # A stop can fall inside a character.
                assert alone.tokens[: len(made.tokens)] == made.tokens, f"Crossed: {reply}"
                for part, whole in zip(stored, expected, strict=True):
                    assert whole.startswith(part.rstrip("\ufffd")), f"Crossed: {reply}"
            else:
                assert (stored, made.tokens) == (expected, alone.tokens), f"Crossed: {reply}"
                assert made.finish_reason == alone.finish_reason
            self.endings[made.finish_reason] += 1
            self.answers.add(hash(stored))
        self._unchecked.clear()

    def check_history(self, store, *, with_edits=False):
        """Every word and file is in its own chat and in no other, and no message has changed."""
        user, places, stored = self._user, {}, {}
        for (chat_id,) in store.database.rows("SELECT id FROM chats"):
            messages = store.messages(chat_id)
            stored |= messages
            texts = [store.draft(chat_id), *(each.content for each in messages.values())]
            items = [item for each in messages.values() for item in each.attachments]
            digests = [item.digest for item in (*items, *store.draft_attachments(chat_id))]
            for thing in (*WORD.findall(" ".join(texts)), *digests):
                assert places.setdefault(thing, chat_id) == chat_id, f"{thing} is in two chats"
        expected = user.words | user.files | (user.edit_words if with_edits else {})
        for thing, chat_id in expected.items():
            assert places.get(thing) == chat_id, f"{thing} has left chat {chat_id}"
        for key, fingerprint in self._kept.items():
            assert key in stored, f"Message {key} is lost"
            assert _fingerprint(stored[key]) == fingerprint, f"Changed: {stored[key]}"
        self._kept = {key: _fingerprint(message) for key, message in stored.items()}

    def check_screen(self):
        app, chat_id = self._app, self._app.page.chat_id
        assert chat_id not in self._user.deleted
        assert app.view.keys == app.store.branch(chat_id)
        assert app.draft() == app.store.draft(chat_id)
        assert app.composer.strip.items == app.store.draft_attachments(chat_id)
        for key, row in app.view.rows.items():
            assert row.state.message == app.store.message(key) and not row.state.phase
        if not app.sidebar.list.chats.searching:
            for other in set(self._user.words.values()) - {chat_id, *self._user.deleted}:
                assert app.sidebar.list.chats.index_of(other).isValid(), f"{other} is not listed"

    def _on_started(self, chat_id):
        self._note_ending()
        store = self._app.store
        path = [store.message(self._app.turns.current.before.id)]
        while path[0].parent_id:
            path.insert(0, store.message(path[0].parent_id))
        system_prompt, sampling = self._user.settings[chat_id]
        messages = [Message("system", system_prompt)] if system_prompt else []
        is_new = self._app.turns.current.added is not None
        messages += map(_as_message, path[:-1] if is_new else path)
        self._asked = self._user.model, tuple(messages), sampling, path[-1]
        self._kept.pop(path[-1].id, None)

    def _note_ending(self):
        if self._asked:
            *request, before = self._asked
            after = self._app.store.messages(before.chat_id).get(before.id)
            assert after or not any(_words_of(before)), f"Lost: {before}"
            if after and after != before:
                self._unchecked.append((*request, after))
                self._kept[after.id] = _fingerprint(after)
        self._asked = None


def _words_of(reply):
    return reply.reasoning, reply.content


def _fingerprint(message):
    """Small, so that the ledger's own growth does not pass for the window's."""
    return hash((message.chat_id, message.parent_id, _words_of(message), message.attachments))


def _as_message(stored):
    made = stored.generation
    return Message(
        stored.role,
        stored.content,
        stored.reasoning,
        made.tokens if made else (),
        attachments=stored.attachments,
        sources=stored.sources,
        reading=made.reading if made else None,
    )
