"""Whenever the GPU fails under `auto`, the reply is the one that the CPU alone would write."""

import gc
import weakref
from dataclasses import replace
from threading import Event

import numpy as np
import pytest

from rushlight.chat.messages import Message, TextDelta, TurnRequest
from rushlight.chat.phone.policy import PHONE
from rushlight.chat.session import Chat
from rushlight.engine.files import ModelFiles
from rushlight.engine.runtime.gpu.failures import GpuFailure
from rushlight.engine.sampling import SamplingOptions
from rushlight.errors import RushlightError
from rushlight.models.library import ModelLibrary
from rushlight.service.service import Service
from tests.support.media_files import picture
from tests.support.tiny import END_ID, random_tokens, write_model

LENGTH = 20
GREEDY = SamplingOptions(temperature=0, max_tokens=LENGTH, banned_tokens=(END_ID,))


def asking(text="Name the tides, the tides, the tides.", **changes):
    return replace(TurnRequest((Message("user", text),), GREEDY), **changes)


def files_of(folder, program="llama"):
    return ModelFiles(write_model(folder, program), folder)


def reply_of(chat, request=None):
    *events, reply = chat.respond(request or asking(), Event())
    shown = "".join(e.text for e in events if isinstance(e, TextDelta) and e.part == "content")
    assert shown == reply.content
    return reply


@pytest.fixture(params=["llama", "lfm"])
def files(request, tmp_path):
    """Both are float32, so the devices choose the same tokens. The second needs snapshots."""
    return files_of(tmp_path / "model", request.param)


@pytest.fixture
def expected(files):
    tokens = reply_of(Chat.load(files)).tokens
    assert len(tokens) == LENGTH
    return tokens


def test_a_sound_gpu_writes_the_whole_reply(gpu, files, expected):
    reply = reply_of(Chat.load(files, device="auto"))
    assert (reply.tokens, reply.timings.device, reply.timings.why_cpu) == (expected, "gpu", "")
    assert gpu.calls["forward_rows"] > 1


@pytest.mark.parametrize("drafts", [False, True])
@pytest.mark.parametrize("after", [0, 2, 5])
def test_a_failed_call_loses_and_repeats_nothing(gpu, files, expected, after, drafts, caplog):
    chat = Chat.load(files, device="auto")
    chat.speculator.enabled = drafts
    gpu.fail(after=after)
    reply = reply_of(chat)
    assert (reply.tokens, reply.finish_reason) == (expected, "length")
    assert reply.timings.device == "gpu+cpu"
    assert "Command buffer execution failed" in reply.timings.why_cpu
    assert [r.levelname for r in caplog.records if "Using the CPU" in r.message] == ["WARNING"]
    again = reply_of(chat)
    assert (again.tokens, again.timings.device) == (expected, "cpu")
    assert gpu.calls["forward_rows"] == after + 1


def test_logits_that_overflow_are_never_sampled(gpu, files, expected):
    gpu.fail(after=5, spoil=lambda logits: logits * np.nan)
    reply = reply_of(Chat.load(files, device="auto"))
    assert reply.tokens == expected
    assert "not finite" in reply.timings.why_cpu


@pytest.mark.parametrize("method", ["save", "restore", "copy_from"])
def test_a_failure_between_calls_loses_nothing(gpu, tmp_path, method):
    files = files_of(tmp_path, "lfm")
    chat = Chat.load(files, device="auto")
    reply_of(chat)
    gpu.fail(method)
    other = asking("Name the tides, the tides, the tides. And the winds.")
    reply = reply_of(chat.fork() if method == "copy_from" else chat, other)
    assert reply.tokens == reply_of(Chat.load(files), other).tokens
    assert reply.timings.device == "gpu+cpu"


def test_a_reply_that_was_waiting_moves_too_and_the_gpu_is_freed(gpu, files, expected):
    chat = Chat.load(files, device="auto")
    waiting, weights = chat.fork(), weakref.ref(chat.runner.program._weights)
    events = waiting.respond(asking(), Event())
    next(event for event in events if isinstance(event, TextDelta))
    gpu.fail()
    reply_of(chat, asking("Something else."))
    gc.collect()
    assert weights() is None
    assert chat.model.weights_memory == files.program.stat().st_size
    assert [*events][-1].tokens == expected


def test_a_stop_while_the_cpu_catches_up_keeps_the_words(gpu, files, expected):
    chat, cancel = Chat.load(files, device="auto"), Event()
    chat.speculator.enabled = False
    chat.runner.before_call = lambda: chat.runner.device == "cpu" and cancel.set()
    gpu.fail(after=8)
    *_, reply = chat.respond(asking(), cancel)
    assert reply.finish_reason == "cancelled"
    assert 0 < len(reply.tokens) < LENGTH
    assert reply.tokens == expected[: len(reply.tokens)]
    assert reply.timings.decode_tokens >= 0
    assert reply_of(chat).tokens == expected


@pytest.mark.parametrize(("method", "after"), [("run", 0), ("forward_rows", 4)])
def test_pictures_survive_a_failure(gpu, tmp_path, method, after):
    def showing(seed):
        return replace(asking(), messages=(Message("user", "What?", attachments=(picture(seed),)),))

    files = files_of(tmp_path, "lfm-vl")
    chat, plain = Chat.load(files, device="auto"), Chat.load(files)
    chat.speculator.enabled = False
    gpu.fail(method, after)
    reply = reply_of(chat, showing(0))
    assert (reply.timings.device, len(reply.tokens)) == ("gpu+cpu", LENGTH)
    # The CPU's encoder gives its first picture the ids that the GPU's gave to another.
    for each in (chat, plain):
        reply_of(each, replace(showing(1), sampling=replace(GREEDY, max_tokens=1)))
    for each in (chat, plain):
        each.runner.force(5)
    assert np.array_equal(chat.runner.logits, plain.runner.logits)


def test_asking_for_the_gpu_gives_the_error_and_keeps_the_words(gpu, files, expected):
    chat = Chat.load(files, device="gpu")
    chat.speculator.enabled = False
    gpu.fail(after=8)
    reply = reply_of(chat)
    assert (reply.finish_reason, reply.timings.device) == ("error", "gpu")
    assert reply.error == "The GPU failed: [METAL] Command buffer execution failed."
    assert reply.tokens and reply.tokens == expected[: len(reply.tokens)]
    gpu.mend()
    assert reply_of(chat).tokens == expected


def test_bad_input_is_not_blamed_on_the_gpu(gpu, tmp_path):
    runner = Chat.load(files_of(tmp_path), device="auto").runner
    with pytest.raises(RushlightError, match="no token 99999"):
        runner.force(99999)
    assert runner.device == "gpu"


def test_both_failures_are_told_if_the_cpu_cannot_take_over(gpu, tmp_path):
    chat = Chat.load(files := files_of(tmp_path), device="auto")
    files.program.unlink()
    gpu.fail(after=3)
    reply = reply_of(chat)
    assert reply.tokens
    assert "The GPU failed" in reply.error and "The CPU cannot take over" in reply.error


def test_a_load_that_fails_falls_back_or_raises(gpu, tmp_path, monkeypatch):
    def refuse(*_):
        raise RuntimeError("[metal::malloc] Resource limit exceeded")

    monkeypatch.setattr("mlx.core.eval", refuse)
    files = files_of(tmp_path)
    timings = reply_of(Chat.load(files, device="auto")).timings
    assert timings.device == "cpu"
    assert "Resource limit" in timings.why_cpu
    with pytest.raises(GpuFailure, match="Resource limit"):
        Chat.load(files, device="gpu")


@pytest.mark.parametrize(
    "exact",
    [
        asking(sampling=replace(GREEDY, seed=7)),
        asking(policy=PHONE, sampling=PHONE.sampling({"max_tokens": 4})),
    ],
    ids=["seed", "phone"],
)
def test_exact_work_has_the_cpus_bits_under_auto(gpu, files, exact):
    chat, plain = Chat.load(files, device="auto"), Chat.load(files)
    spare, size = chat.fork(), chat.model.weights_memory
    reply_of(spare)
    calls = gpu.calls.copy()
    for each in (chat, plain):
        each.prefill_ahead(exact, Event(), exact.messages[0])
    assert np.array_equal(chat.runner.logits, plain.runner.logits)
    timings = reply_of(chat, exact).timings
    assert (timings.device, gpu.calls) == ("cpu", calls)
    assert "repeat exactly" in timings.why_cpu
    assert chat.model.weights_memory == size + files.program.stat().st_size
    assert reply_of(chat).timings.device == "gpu"
    assert chat.model.weights_memory == size
    assert reply_of(Chat.load(files, device="gpu"), exact).timings.device == "gpu"


def test_the_labs_cache_stays_on_the_cpu(gpu, tmp_path):
    chat = Chat.load(files_of(tmp_path), device="auto")
    chat.stay_exact()
    assert (reply_of(chat).timings.device, gpu.calls) == ("cpu", {})


def test_saved_caches_are_not_shared_between_devices(gpu, tmp_path, monkeypatch):
    monkeypatch.setattr("rushlight.engine.runtime.runner._WORTH_SAVING", 16)
    files, prompt = files_of(tmp_path / "model"), random_tokens(40)

    def reused(device):
        chat = Chat.load(files, tmp_path / "caches", device=device)
        count = chat.runner.reuse(prompt)
        list(chat.runner.prefill(prompt[count:], Event()))
        chat.close()
        return count

    assert [*map(reused, ["cpu", "gpu", "gpu", "cpu"])] == [0, 0, 39, 39]
    for path in (tmp_path / "caches").iterdir():
        path.unlink()
    gpu.fail("cache_memory")
    assert (reused("gpu"), [*(tmp_path / "caches").iterdir()]) == (0, [])


def test_the_budget_counts_both_copies_and_frees_the_cpus(gpu, tiny_home):
    model, service = ModelLibrary(tiny_home).installed("tiny"), Service()
    size = model.files.program.stat().st_size
    list(service.respond(model, asking(sampling=replace(GREEDY, seed=1)), Event(), cache="seeded"))
    list(service.respond(model, asking(), Event(), cache="free"))
    assert service.loaded()[0].memory > service.spare(model).model.weights_memory >= 2 * size
    service.set_budget(2 * size)
    service.trim()
    assert service.spare(model).model.weights_memory < 2 * size
