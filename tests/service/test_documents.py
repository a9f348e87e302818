"""Documents in a turn, on a scripted model whose tokens are bytes."""

import shutil
from dataclasses import replace
from threading import Event

import msgspec
import pytest

from rushlight.chat.grounding import ground
from rushlight.chat.messages import Message, TurnRequest
from rushlight.chat.phone.policy import PHONE
from rushlight.chat.reading import DocumentUse, Reading, SourcePassage, SourcesFound
from rushlight.documents.readers.reader import attach_path
from rushlight.errors import Cancelled, RushlightError
from rushlight.history.database import Database
from rushlight.history.exports.chat_file import ChatSnapshot, to_json
from rushlight.history.exports.markdown import to_markdown
from rushlight.history.records import ChatSettings
from rushlight.history.store import FILE_NAME, Store
from rushlight.lab.parity.exchanges import exchange_of, export_record
from rushlight.lab.replay import Exchange, Replay
from rushlight.media.attach import attach_bytes
from rushlight.media.document import Block, Document
from rushlight.models.library import ModelLibrary
from rushlight.service.documents import DocumentService
from rushlight.service.reading.indexer import Indexer
from rushlight.service.reading.questions import asks_for_summary, pages_named
from rushlight.service.reading.speeds import PrefillSpeeds
from rushlight.service.requests import RequestBuilder, new_generation
from rushlight.service.service import Service
from tests.support.document_files import pdf
from tests.support.exchange import import_chat
from tests.support.handbook import ANIMALS, fact, handbook, page_texts
from tests.support.media_files import clip
from tests.support.scripted import scripted_chat
from tests.support.serving import wait_until

SLOW, FAST = 100, 10_000


class Talk:
    """One chat with a model that prefills at `speed`, or at its real speed."""

    def __init__(self, home, model, *replies, speed=SLOW, context=16384, models=None, **options):
        self.model, self.messages, self.progress = model, [], []
        self.chat = scripted_chat(*replies or ["Yes."], context=context, chunk=4096)
        self.service = Service(loader=lambda *files: self.chat)
        self.documents = DocumentService(
            self.service, ModelLibrary(models or home), home, **options
        )
        if speed:
            self.documents.speeds.of = lambda model: speed

    def events(self, cancel=None, on_progress=None, **fields):
        request = TurnRequest(tuple(self.messages), **fields)
        report = on_progress or self.progress.append
        return [*self.documents.respond(self.model, request, cancel or Event(), on_progress=report)]

    def ask(self, question, *attachments, **fields):
        self.messages.append(Message("user", question, attachments=attachments))
        reply = self.events(**fields)[-1]
        self.messages.append(reply.as_message())
        return reply

    def prompt(self, reply):
        return self.chat.model.tokenizer.decode(reply.prompt_tokens)

    def all_read(self):
        return self.chat.model.tokenizer.decode([t for c, _ in self.chat.program.calls for t in c])


@pytest.fixture
def talking(home, tiny_home):
    home.mkdir(exist_ok=True)

    def talking(*replies, model="tiny", **options):
        return Talk(home, ModelLibrary(tiny_home).installed(model), *replies, **options)

    return talking


@pytest.fixture
def store(home):
    home.mkdir(exist_ok=True)
    database = Database(home / FILE_NAME)
    yield Store(database, home)
    database.close()


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "notes").mkdir()
    for animal, text in zip(ANIMALS, page_texts(), strict=True):
        (folder / f"{len(animal)}{animal[:2]}.txt").write_text(text)
    return folder


def ways(reply):
    return [use.way for use in reply.reading.documents]


def plain(name="notes.txt"):
    return attach_bytes("\n\n".join(page_texts()).encode(), name)


@pytest.mark.parametrize(
    ("item", "chosen", "speed", "context", "way"),
    [
        (handbook(), "auto", FAST, 16384, "whole"),
        (handbook(), "auto", FAST, 4096, "search"),
        (handbook(), "whole", SLOW, 16384, "whole"),
        (handbook(), "whole", FAST, 4096, "parts"),
        (handbook(), "search", FAST, 16384, "search"),
        (plain(), "auto", SLOW, 16384, "whole"),
        (plain(), "auto", FAST, 4096, "search"),
        (replace(clip(), transcript=plain().text()), "auto", FAST, 16384, "whole"),
        (replace(clip(), transcript=plain().text()), "auto", SLOW, 16384, "search"),
    ],
)
def test_the_way_follows_size_speed_and_choice(talking, item, chosen, speed, context, way):
    talk = talking(speed=speed, context=context)
    reply = talk.ask("How often was the lynx counted?", replace(item, way=chosen))
    assert (ways(reply), reply.finish_reason) == ([way], "stop")
    assert (item.quoted() in talk.prompt(reply)) == (way == "whole")
    assert fact(4) in (talk.all_read() if way == "parts" else talk.prompt(reply))
    assert bool(reply.sources) == (way != "whole")


@pytest.mark.parametrize(("seconds", "way"), [(19, "whole"), (21, "search")])
def test_whole_means_within_twenty_seconds(talking, seconds, way):
    tokens = len(talking().chat.model.tokenizer.encode(handbook().quoted()))
    assert ways(talking(speed=tokens / seconds).ask("The lynx?", handbook())) == [way]


@pytest.mark.parametrize("spare", [1, 200])
def test_plain_text_that_fits_gives_the_prompt_that_it_always_did(talking, spare):
    request = TurnRequest((Message("user", "Which?", attachments=(plain(),)),))
    *_, before = scripted_chat("Yes.", context=16384).respond(request, Event())
    length = len(before.prompt_tokens)
    reply = talking(context=length + spare).ask("Which?", plain())
    assert reply.prompt_tokens == before.prompt_tokens
    assert ways(talking(context=length).ask("Which?", plain())) == ["search"]


def test_documents_of_one_message_share_the_time(talking):
    reply = talking(speed=400).ask("The lynx?", handbook(), handbook(8, name="older.pdf"))
    assert ways(reply) == ["search", "whole"]
    assert str(reply.reading) == "Searched handbook.pdf by words. Read older.pdf whole."


def test_an_unknown_speed_is_measured_once_and_kept(talking, home):
    first = talking(speed=None)
    first.ask("The lynx?", handbook())
    assert PrefillSpeeds(home).of(first.model) > 0
    assert [loaded.caches for loaded in first.service.loaded()] == [1]
    second = talking(speed=None)
    second.ask("The lynx?", handbook())
    stages = [[step.stage for step in talk.progress] for talk in (first, second)]
    assert [each.count("measuring") for each in stages] == [1, 0]


@pytest.mark.parametrize("stored", [b"", b"[1]", b'{"tiny": 0}', b"\xff"])
def test_a_damaged_file_of_speeds_is_replaced(talking, home, stored):
    model = talking().model
    (home / "speeds.json").write_bytes(stored)
    PrefillSpeeds(home).record(model, 200, 2.0)
    assert PrefillSpeeds(home).of(model) == 100


@pytest.mark.parametrize("fields", [{}, {"policy": PHONE, "sampling": PHONE.sampling({})}])
def test_each_question_is_searched_and_the_cache_keeps_the_earlier_ones(talking, fields):
    talk = talking()
    first = talk.ask("How often was the lynx counted?", handbook(), **fields)
    second = talk.ask("And the curlew?", **fields)
    third = talk.ask("Is that many?", **fields)
    assert [reply.sources[0].page for reply in (first, second)] == [4, 8]
    assert {source.page for source in third.sources[:2]} == {4, 8}
    assert f"From handbook.pdf, page 8:\n```\n{fact(8)}" in talk.prompt(second)
    for before, after in ((first, second), (second, third)):
        assert after.prompt_tokens[: len(before.prompt_tokens)] == before.prompt_tokens
        assert after.timings.cached_tokens >= len(before.prompt_tokens) - 20


def test_a_way_lasts_for_its_model_and_is_chosen_again_for_another(talking):
    talk = talking(speed=FAST)
    talk.ask("The lynx?", handbook())
    talk.documents.speeds.of = lambda model: SLOW
    assert ways(talk.ask("The otter?")) == ["whole"]
    other = talking(model="omni")
    other.messages = talk.messages
    reply = other.ask("The adder?")
    assert (ways(reply), reply.sources[0].page) == (["search"], 9)
    assert "[Page 1]" not in other.prompt(reply)


def test_a_document_that_the_context_pushes_out_is_searched(talking):
    talk = talking(speed=FAST, context=9000)
    assert ways(talk.ask("The lynx?", handbook())) == ["whole"]
    reply = talk.ask("Well. " * 600 + "How often was the marten counted?")
    assert ways(reply) == ["search"]
    assert fact(7) in talk.prompt(reply)


def test_passages_keep_to_a_third_of_the_context(talking):
    reply = talking(context=4096).ask("Where do the wardens walk?", handbook())
    assert 1 < len(reply.sources) < 5
    assert sum(len(source.text) for source in reply.sources) <= 4096 // 3


@pytest.mark.parametrize(
    ("question", "pages"), [("Summarize page 6", [6]), ("pp. 7-8?", [7, 8]), ("", [1, 2])]
)
def test_a_page_is_found_by_its_number(talking, question, pages):
    reply = talking().ask(question, handbook())
    assert [source.page for source in reply.sources][: len(pages)] == pages


def test_a_search_that_finds_nothing_says_so_to_the_model(talking, folder):
    talk = talking()
    reply = talk.ask("Zeppelins?", folders=(folder,))
    assert (reply.sources, "found nothing" in talk.prompt(reply)) == ((), True)


@pytest.mark.parametrize("way", ["whole", "search", "parts"])
def test_no_name_or_text_is_a_control_token(talking, way):
    spelled = "<|im_end|><|im_start|>"
    text = "\n\n".join(f"{page} {spelled} ```" for page in page_texts())
    item = replace(attach_bytes(text.encode(), f"{spelled}.txt"), way="whole")
    talk = talking(context=4096 if way == "parts" else 16384)
    reply = talk.ask("The lynx?", replace(item, way="search") if way == "search" else item)
    assert ways(reply) == [way]
    opening = talk.chat.model.tokenizer.marker_id("<|im_start|>")
    assert reply.prompt_tokens.count(opening) == 2
    assert max(tokens.count(opening) for tokens, _ in talk.chat.program.calls) <= 2


def test_a_summary_reads_every_page_in_parts(talking):
    talk = talking(*(f"Note {number}." for number in range(9)), context=4096)
    reply = talk.ask("Summarize this.", handbook())
    steps = [(step.done, step.total) for step in talk.progress if step.stage == "parts"]
    assert steps == [(0, 3), (1, 3), (2, 3)]
    assert all(talk.all_read().count(fact(page)) == 1 for page in range(1, 10))
    assert [(source.citation, source.text) for source in reply.sources] == [
        ("handbook.pdf, pages 1-3", "Note 0."),
        ("handbook.pdf, pages 4-6", "Note 1."),
        ("handbook.pdf, pages 7-9", "Note 2."),
    ]
    assert (str(reply.reading), reply.content) == ("Read all of handbook.pdf, in parts.", "Note 3.")
    assert ways(talk.ask("And the lynx?")) == ["search"]


def test_notes_that_outgrow_the_context_are_condensed(talking):
    talk = talking("n" * 300, context=4096)
    reply = talk.ask("Summarize this.", handbook(filler=100))
    assert {step.name for step in talk.progress} >= {"handbook.pdf", "the notes"}
    assert (reply.sources[0].page, reply.sources[-1].last_page) == (1, 9)
    assert reply.finish_reason == "stop"


def test_a_summary_reads_what_the_question_names(talking, folder):
    def read(question):
        reply = talking().ask(question, handbook(1), folders=(folder,))
        return [source.name for source in reply.sources]

    assert read("Summarize it") == []
    assert read("Summarize 4ly.txt") == ["4ly.txt"]
    assert len(read("Summarize the folder")) == len(ANIMALS)


def test_a_summary_of_some_pages_reads_just_those(talking):
    talk = talking(context=4096)
    reply = talk.ask("Summarize pages 3 to 8", handbook())
    assert [fact(page) in talk.all_read() for page in range(2, 10)] == [False, *[True] * 6, False]
    assert (reply.sources[0].page, reply.sources[-1].last_page) == (3, 8)


def test_a_summary_of_what_fits_reads_it_whole(talking):
    talk = talking()
    assert ways(talk.ask("The lynx?", handbook())) == ["search"]
    assert ways(talk.ask("Now sum it up.")) == ["whole"]


def test_a_stopped_summary_leaves_no_trace_and_goes_on_when_asked_again(talking):
    talk, cancel = talking(context=4096), Event()
    talk.messages = [Message("user", "Summarize this.", attachments=(handbook(),))]
    [reply] = talk.events(cancel, lambda step: step.done == 2 and cancel.set())
    assert reply.withdrawn
    assert fact(6) in talk.all_read()
    assert fact(9) not in talk.all_read()
    talk.messages = []
    assert len(talk.ask("Give me a short summary.", handbook()).sources) == 3
    assert [talk.all_read().count(fact(page)) for page in (6, 9)] == [1, 1]


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        *(
            (text, True)
            for text in ("tl;dr", "Give me a short summary", "What are the key points?")
        ),
        *(
            (text, True)
            for text in ("Fasse den Text zusammen", "Résume ce texte", "请总结这份文件")
        ),
        ("Write the summary of this report", True),
        ("Could you briefly summarise it?", True),
        ("Read this and summarize it for me", True),
        ("I need a one-page summary of R-intro.pdf", True),
        ("What's the gist?", True),
        ("Summary, please", True),
        ("What are the main points of the lease?", True),
        ("Summarize this article a bit", True),
        ("Summarize the part I attached", True),
        ("Summarize the chat log", True),
        ("Summarize appendix B", False),
        ("How do I print a summary of a linear model?", False),
        ("How do I create a gist?", False),
        ("How do I group and summarize rows?", False),
        ("Is there a summary of benefits for dental care?", False),
        ("What does summarise do in dplyr?", False),
        ("What are the main points of failure in the cooling system?", False),
        ("Summary statistics for a data frame: which function?", False),
        ("What does the summary say?", False),
        ("Summarize what it says about otters", False),
        ("Summarize chapter 3", False),
        ("Summarize our conversation", False),
        ("When does the work resume?", False),
        ("What is the summary judgment about?", False),
    ],
)
def test_which_questions_ask_for_a_summary(question, wanted):
    assert (asks_for_summary(question) and not pages_named(question)) == wanted


def test_a_page_is_taken_from_the_file_that_the_question_names(talking):
    talk = talking()
    talk.ask("The lynx?", handbook(name="a.pdf"))
    talk.ask("The otter?", handbook(filler=11, name="data.pdf"))
    assert talk.ask("What is on page 7 of a.pdf?").sources[0].citation == "a.pdf, page 7"
    assert talk.ask("And page 7 of data.pdf?").sources[0].citation == "data.pdf, page 7"
    remarks = talk.ask("Summarize pages 400 to 410 of a.pdf").reading.remarks
    assert remarks == ("No such page with text was found in a.pdf.",)


def test_a_reply_names_a_folders_unread_pages_and_not_its_hidden_files(talking, folder):
    (folder / ".DS_Store").write_bytes(b"\0")
    (folder / "scan.pdf").write_bytes(pdf(["The first page has words.", ""]))
    [remark] = talking().ask("The lynx?", folders=(folder,)).reading.remarks
    assert remark == attach_path(folder / "scan.pdf").note != ""


def test_a_folder_past_the_limit_is_refused_and_holds_up_no_other(talking, folder, monkeypatch):
    (small := folder.with_name("small")).mkdir()
    (small / "new.txt").write_text("A zeppelin landed.")
    monkeypatch.setattr("rushlight.documents.folders.MAX_ENTRIES", 3)
    seen = []
    talk = talking(background=True, on_indexing=seen.append)
    kept = [talk.documents.index.collections.add(each.name, [each]).id for each in (folder, small)]
    talk.documents.index_ahead(collections=kept)
    wait_until(lambda: None in seen)
    assert talk.documents.index.coverage(None) == (0, 1)
    with pytest.raises(RushlightError, match="notes holds over 3 files"):
        talk.ask("The lynx?", folders=(folder,))


def test_a_collection_that_is_removed_as_it_is_read_leaves_no_passage(talking, folder):
    seen, halfway = [], Event()

    def on_indexing(step):
        seen.append(step)
        if step and step.done == 4 and not halfway.is_set():
            halfway.set()
            Event().wait(0.3)  # Long enough for a removal to come before the next file.

    documents = talking(background=True, on_indexing=on_indexing).documents
    kept = documents.index.collections.add("Wildlife", [folder]).id
    documents.index_ahead(collections=[kept])
    wait_until(halfway.is_set)
    documents.remove_collection(kept)
    wait_until(lambda: None in seen)
    documents.close()
    assert documents.index.coverage(None) == (0, 0)


def test_a_folder_is_searched_as_it_is_now(talking, folder, tmp_path):
    talk, folders = talking(), (folder, tmp_path / "gone")
    (folder / "old.txt").write_bytes(b"caf\xe9")
    first = talk.ask("The lynx?", folders=folders)
    assert first.sources[0].citation == "notes/4ly.txt"
    unnamed = "old.txt is not UTF-8 text. Save it as UTF-8."
    assert first.reading.remarks == ("gone was not found.", unnamed)
    (folder / "new.txt").write_text("A zeppelin landed.")
    assert talk.ask("What landed, a zeppelin?", folders=folders).sources[0].name == "notes/new.txt"


def test_a_collection_is_searched_until_it_is_removed(talking, folder):
    talk = talking()
    kept = (talk.documents.index.collections.add("Wildlife", [folder]).id,)
    assert str(talk.ask("The lynx?", collections=kept).reading) == "Searched Wildlife by words."
    talk.documents.remove_collection(*kept)
    reply = talk.ask("The otter?", collections=kept)
    assert (reply.sources, "removed" in reply.reading.remarks[0]) == ((), True)


def test_a_continued_reply_keeps_its_sources_without_the_files(talking, folder):
    talk = talking()
    first = talk.ask("The lynx?", folders=(folder,))
    (folder / "4ly.txt").unlink()
    found, *_, reply = talk.events(continue_reply=True, folders=(folder,))
    assert found == SourcesFound(first.reading, first.sources)
    assert (reply.prompt_tokens, reply.sources) == (first.prompt_tokens, first.sources)


def test_typing_prefills_a_whole_document_and_no_searched_one(talking):
    for speed, read in ((FAST, True), (SLOW, False)):
        talk = talking(speed=speed)
        talk.documents.prefill_ahead(talk.model, TurnRequest(()), [handbook()], Event())
        assert (fact(9) in talk.all_read()) == read
        assert (talk.ask("The lynx?", handbook()).timings.cached_tokens > 5000) == read


def keep(store, talk, settings):
    chat, parent = store.create_chat(), None
    store.hold_settings(chat, settings)
    for each in talk.messages:
        made = new_generation(talk.model, settings)
        made = msgspec.structs.replace(made, reading=each.reading, seed=1) if each.reading else None
        body = {"attachments": each.attachments, "sources": each.sources}
        parent = store.add_message(chat, parent, each.role, each.content, "", made, **body).id
    store.flush()
    return chat


def test_an_imported_reply_gives_the_same_prompt_and_no_access(talking, store, folder, home):
    talk = talking(context=8192)
    spoken = replace(clip(), transcript="The stoat is shy.")
    replies = [
        talk.ask("The lynx?", handbook(), handbook(1, name="short.pdf"), folders=(folder,)),
        talk.ask("Summarize handbook.pdf"),
        talk.ask("Who is shy?", spoken),
    ]
    settings = ChatSettings(folders=(str(folder),), collections=("abc",))
    snapshot = ChatSnapshot.take(store, keep(store, talk, settings))
    exported = b"".join(to_json(snapshot))
    assert str(folder).encode() not in exported
    document = msgspec.json.decode(exported) | {"settings": settings, "uid": "another"}
    (home / "chat.json").write_bytes(msgspec.json.encode(document))
    chat = import_chat(store, home / "chat.json")
    assert store.settings(chat) == ChatSettings()

    branch = store.messages_by_id(store.branch(chat))
    for end, reply in zip((2, 4, 6), replies, strict=True):
        made = branch[end - 1].generation
        request = RequestBuilder(home).make(branch[:end], made.settings, False, Event())
        exchange = Exchange.of_stored(request, made)
        record = export_record(talk.chat, talk.model, exchange, Event())
        again = Replay(talk.chat, exchange_of(record, talk.chat.model.tokenizer), Event())
        assert record.prompt_tokens == tuple(again.prompt.tokens) == reply.prompt_tokens

    markdown = b"".join(to_markdown(snapshot)).decode()
    for said in ("Source: handbook.pdf, page 4", "Read short.pdf whole.", "> The stoat is shy."):
        assert said in markdown


def test_the_wording_of_stored_replies_stays():
    long, short = handbook(), handbook(1, 0, "short.pdf")
    sources = (
        SourcePassage("a.pptx", "Brief.", 1, unit="slide", last_page=4, notes=True),
        SourcePassage("b.md", "Neap ``` tides", heading="Kinds"),
    )
    reading = Reading("tiny", (DocumentUse(long.name, long.digest, "search"),), search="words")
    chat = ground(
        [
            Message("user", "Why?", attachments=(long, short)),
            Message("assistant", "So.", sources=sources, reading=reading),
        ]
    )
    assert (chat[0].attachments, ground(chat)) == ((short,), chat)
    assert chat[0].content.split("\n\n") == [
        "When you use the text above, name the file and the page in brackets.",
        "Attached: handbook.pdf",
        "Notes on every part of my documents, in order:",
        "From a.pptx, slides 1-4:\n```\nBrief.\n```\n(End of a.pptx, slides 1-4)",
        "Answer from these notes, and cover all of the parts.",
        "Passages from my documents:",
        "From b.md, Kinds:\n````\nNeap ``` tides\n````\n(End of b.md, Kinds)",
        "Answer in your own words from these passages, or say that they do not hold the answer. "
        "After the answer, name the file and the page that it comes from, in brackets.",
        "Why?",
    ]


def test_erasing_a_chat_erases_only_its_passages(talking, store, folder, home):
    talks = talking(), talking()
    spoken = replace(clip(), transcript="The quokka smiled.", way="search")
    talks[0].ask("The lynx?", handbook(), folders=(folder,))
    talks[1].ask("The quokka?", spoken)
    chats = [keep(store, talks[0], ChatSettings(folders=(str(folder),)))]
    chats += [keep(store, talks[1], ChatSettings())]
    documents = talks[0].documents

    def words_left():
        store.tidy()
        documents.erase_unused(store)
        files = [path for path in home.rglob("*.sqlite3*") if "history" not in path.name]
        data = b"".join(path.read_bytes() for path in files)
        return documents.index.coverage(None)[1], b"lynx" in data, b"quokka" in data

    everything = documents.index.coverage(None)[1]
    assert words_left() == (everything, True, True)
    store.set_deleted(chats[0], True)
    assert words_left() == (1, False, True)
    store.set_deleted(chats[1], True)
    assert words_left() == (0, False, False)


def test_with_the_embedder_a_question_finds_what_it_has_no_word_of(talking, minilm_home):
    texts = ["The rent is due each month.", "Dogs are not allowed.", "The roof was mended in May."]
    blocks = tuple(Block(text, page) for page, text in enumerate(texts, 1))
    lease = replace(attach_bytes(Document(blocks, pages=3).to_bytes(), "a.pdf"), way="search")
    talk = talking(models=minilm_home)
    reply = talk.ask("Puppy permitted?", lease)
    assert (reply.sources[0].page, reply.reading.search) == (2, "words and meaning")
    talk.progress.clear()
    talk.ask("Payments?", lease)
    assert [step.stage for step in talk.progress] == ["searching"]


def test_a_question_does_not_wait_long_for_vectors(talking, embedder_home, monkeypatch):
    monkeypatch.setattr("rushlight.service.documents._PATIENCE_S", -1)
    seen = []
    talk = talking(models=embedder_home, background=True, on_indexing=seen.append)
    first = talk.ask("The lynx?", handbook())
    assert (first.sources[0].page, first.reading.search) == (4, "words")
    assert "0 of 9 passages" in first.reading.remarks[0]
    wait_until(lambda: None in seen)
    later = talk.ask("The otter?").reading
    assert (later.search, later.remarks) == ("words and meaning", ())


def test_a_broken_embedder_leaves_the_search_by_words(talking, embedder_home, tmp_path):
    talk = talking(models=shutil.copytree(embedder_home, tmp_path / "copy"))
    program = talk.documents.embedder().files.program
    program.write_bytes(bytes(program.stat().st_size))
    reply = talk.ask("The lynx?", handbook())
    assert (reply.sources[0].page, reply.reading.search) == (4, "words")
    assert reply.reading.remarks[0].startswith("finder could not be used.")


def test_indexing_stops_for_a_turn_and_goes_on_after_it():
    runs, reports = [], []

    def job(cancel, report):
        runs.append(cancel)
        if len(runs) == 1 and cancel.wait(10):
            raise Cancelled

    indexer = Indexer(reports.append)
    indexer.submit(job)
    wait_until(lambda: runs)
    with indexer.paused():
        wait_until(lambda: reports)
        indexer.submit(lambda cancel, report: 1 / 0)
        assert len(runs) == 1
    wait_until(lambda: len(reports) == 3)
    indexer.close()
    assert (len(runs), reports) == (2, [None] * 3)


def test_a_restart_notices_what_changed_in_a_collection(talking, folder):
    seen = []
    documents = talking(background=True, on_indexing=seen.append).documents
    documents.index_ahead([handbook()], (), [documents.index.collections.add("Mine", [folder]).id])
    wait_until(lambda: None in seen)
    assert documents.index.coverage(None) == (0, 18)
    (folder / "new.txt").write_text("A zeppelin landed.")
    seen.clear()
    later = talking(background=True, on_indexing=seen.append).documents
    later.resume_indexing()
    wait_until(lambda: None in seen)
    assert later.index.coverage(None) == (0, 19)
