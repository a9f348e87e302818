"""Draft models: which suit, how the pool holds them, and how each front asks for one."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from threading import Event

import pytest
from click.testing import CliRunner
from msgspec import structs

import rushlight
from rushlight.chat.messages import Message, TextDelta, TurnRequest
from rushlight.cli.main import commands
from rushlight.engine.runtime.drafts import draft_model
from rushlight.engine.sampling import SamplingOptions
from rushlight.errors import RushlightError
from rushlight.models.library import ModelLibrary
from rushlight.models.store.records import ImportRequest
from rushlight.service.drafting import Drafting, draft_choices, draft_problem
from rushlight.service.queue import Priority
from rushlight.service.service import Service
from tests.support.architectures import build, write_checkpoint
from tests.support.lab import LETTERS
from tests.support.serving import wait_until
from tests.support.tiny import PROGRAMS, write_tokenizer

GREEDY = SamplingOptions(temperature=0, seed=1, max_tokens=40)
REQUEST = TurnRequest((Message("user", "Tell me."),), GREEDY)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """`small` is `large` in fewer bits, so it often guesses right."""
    folder = tmp_path_factory.mktemp("drafting")
    checkpoint, library = (
        write_checkpoint(folder / "checkpoint", "llama"),
        ModelLibrary(folder / "home"),
    )
    programs = {
        "large": build(checkpoint),
        "small": build(checkpoint, "int8"),
        "foreign": PROGRAMS / "published-0.10.pte",
        "gemma": PROGRAMS / "stand-ins/gemma4.pte",
    }
    for name, program in programs.items():
        write_tokenizer(folder / name, added=["<other>"] * (name == "foreign"))
        library.import_model(
            ImportRequest(shutil.copy(program, folder / name / "m.pte").as_posix(), name)
        )
    return folder / "home"


@pytest.fixture
def library(installed, home, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_HOME", str(installed))
    # Beside the runner's clock in the tests, a guess takes a tenth of a call.
    monkeypatch.setattr(draft_model, "perf_counter", count(0, 1e-7).__next__)
    return ModelLibrary(installed)


def service_with(draft, **options):
    service = Service(**options)
    service.drafting = Drafting(model_for=lambda model: draft)
    return service


def answer(service, model, request=REQUEST, **options):
    *_, reply = service.respond(model, request, Event(), **options)
    return reply


def plain_answer(model, request=REQUEST):
    service = Service()
    service.drafting = Drafting(enabled=False)
    reply = answer(service, model, request)
    assert reply.timings.drafted_tokens == 0
    return reply


def names(service):
    return [loaded.name for loaded in service.loaded()]


@pytest.mark.parametrize(
    ("model", "draft", "reason"),
    [
        ("large", "large", "its own draft"),
        ("small", "large", "not smaller"),
        ("large", "foreign", "its vocabulary has 269 tokens, and the model's has 268"),
        ("gemma", "small", "gemma cannot use drafts: its logits depend"),
    ],
)
def test_a_draft_that_does_not_suit_is_refused_in_every_front(library, model, draft, reason):
    assert reason in draft_problem(library.installed(model), library.installed(draft))
    with pytest.raises(RushlightError, match=reason):
        rushlight.load(model, draft=draft)
    for command in (["chat", "Hello"], ["serve", "--port", "0"], ["bench"]):
        result = CliRunner().invoke(commands, [*command, "--model", model, "--draft", draft])
        assert result.exit_code == 1
        assert reason in result.output + str(result.exception)


def test_only_what_suits_is_offered(library):
    assert [choice.name for choice in draft_choices(library, library.installed("large"))] == [
        "small"
    ]
    assert draft_choices(library, library.installed("gemma")) == []


@pytest.mark.parametrize(
    ("model_id", "suggested"),
    [("smollm2-1.7b", ["smollm2-135m:built-int8"]), ("smollm2-360m", []), ("lfm-2.5-2.6b", [])],
)
def test_a_small_sibling_in_the_catalogue_is_suggested(library, model_id, suggested):
    large, (family, listed) = library.installed("large"), library.catalogue.models[model_id]
    facts = structs.replace(large.record.facts, size=listed.default.size)
    record = structs.replace(large.record, facts=facts)
    model = replace(large, model_id=model_id, family=family, record=record)
    offers = [choice for choice in draft_choices(library, model) if not choice.installed]
    assert [choice.name for choice in offers] == suggested
    assert all(choice.download_size > 0 for choice in offers)


def test_a_draft_model_is_pooled_and_changes_no_reply(library):
    large, service = library.installed("large"), service_with(library.installed("small"))
    reply = answer(service, large)
    assert reply.tokens == plain_answer(large).tokens
    assert reply.timings.accepted_tokens > answer(Service(), large).timings.accepted_tokens
    assert names(service) == ["small", "large"]
    speculator = service.peek(large).speculator
    assert speculator.memory > 0
    service.unload("small")
    assert (names(service), speculator.memory) == (["large"], 0)


def test_a_full_pool_drops_the_draft_and_not_its_model(library):
    large, service = library.installed("large"), service_with(library.installed("small"), budget=1)
    assert answer(service, large).tokens == plain_answer(large).tokens
    assert names(service) == ["large"]


def test_a_draft_that_does_not_suit_a_model_is_passed_over(library):
    large, service = library.installed("large"), service_with(library.installed("foreign"))
    assert answer(service, large).tokens == plain_answer(large).tokens
    assert names(service) == ["large"]


@pytest.mark.parametrize("mishap", ["unloaded", "damaged"])
def test_the_reply_outlives_its_draft_model(library, tmp_path, mishap, caplog):
    folder = shutil.copytree(library.installed("small").files.tokenizer_folder, tmp_path / "copy")
    program = shutil.copy(library.installed("small").files.program, folder / "own.pte")
    draft = ModelLibrary(tmp_path / "other").import_model(ImportRequest(str(program), "draft"))
    large, service, done = library.installed("large"), service_with(draft), False
    for event in service.respond(large, REQUEST, Event(), pausing=True):
        if isinstance(event, TextDelta) and not done:
            service.unload("draft") if mishap == "unloaded" else os.truncate(draft.files.program, 0)
            done = True
    assert event.tokens == plain_answer(large).tokens
    assert ("draft model has failed" in caplog.text) == (mishap == "damaged")


def test_more_urgent_work_on_either_model_takes_over_in_mid_draft(library):
    large, small = library.installed("large"), library.installed("small")
    service, urgent = service_with(small), []
    other = TurnRequest((Message("user", "Now!"),), GREEDY.changed({"allowed_tokens": LETTERS}))
    with ThreadPoolExecutor(2) as threads:
        for event in service.respond(large, REQUEST, Event(), cache=1, priority=Priority.CLIENT):
            if isinstance(event, TextDelta) and not urgent:
                urgent = [threads.submit(answer, service, model, other) for model in (large, small)]
                wait_until(lambda: len(service.queue._slots) == 3)
            last_seen = [each.done() for each in urgent]
    assert any(last_seen)
    assert event.tokens == plain_answer(large).tokens
    for model, reply in zip((large, small), urgent, strict=True):
        assert reply.result().tokens == plain_answer(model, other).tokens


def test_the_command_line_and_python_report_their_drafts(library):
    def chat(*flags):
        asked = [
            "chat",
            "Tell me.",
            "-m",
            "large",
            "--json",
            "--temperature",
            "0",
            "--max-tokens",
            "40",
        ]
        return CliRunner().invoke(commands, [*asked, *flags])

    drafted, plain = (
        json.loads(chat(*f).stdout) for f in (["--draft", "small"], ["--no-speculate"])
    )
    assert drafted["tokens"] == plain["tokens"]
    assert drafted["timings"]["draft_acceptance"] > 0.3
    assert drafted["timings"]["draft_call_cost"] == pytest.approx(1)
    assert (plain["timings"]["drafted_tokens"], plain["timings"]["draft_acceptance"]) == (0, None)
    assert chat("--draft", "small", "--no-speculate").exit_code == 1
    assert chat("--draft", "small", "--match-phone").exit_code == 1
    for options, has_drafts in (({"draft": "small"}, True), ({"speculate": False}, False)):
        with rushlight.load("large", **options) as model:
            reply = model.chat("Tell me.", sampling={"temperature": 0, "max_tokens": 40})
        assert list(reply.tokens) == plain["tokens"]
        assert bool(reply.draft_acceptance) == has_drafts
