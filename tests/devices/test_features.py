"""What lies above the program, on MLX: formats, tools, drafts and stops, with failures too."""

import json
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rushlight.chat.messages import Message, ToolOffer, TurnRequest
from rushlight.chat.session import Chat
from rushlight.chat.tools.tool import Tool
from rushlight.engine.constraints.formats import OutputFormat
from rushlight.engine.files import ModelFiles
from rushlight.engine.model import LanguageModel
from rushlight.engine.sampling import SamplingOptions
from tests.support.architectures import build, write_checkpoint
from tests.support.guessing import Oracle
from tests.support.tiny import random_tokens, write_model, write_tokenizer

PORTS = ["Falmouth", "Whitby"]
SCHEMA = {
    "type": "object",
    "properties": {"port": {"enum": PORTS}},
    "required": ["port"],
    "additionalProperties": False,
}
ASKED = TurnRequest(
    (Message("user", "Where?"),), SamplingOptions(temperature=0, max_tokens=200), thinking=False
)
FAILURES = pytest.mark.parametrize(("fails", "device"), [(False, "gpu"), (True, "gpu+cpu")])


class Likeliest:
    def sample(self, logits):
        return int(logits.argmax())


@pytest.fixture(params=["llama", "lfm"])
def files(request, tmp_path):
    """Both are float32, so the devices choose the same tokens. The second needs snapshots."""
    return ModelFiles(write_model(tmp_path, request.param), tmp_path)


def on_both(gpu, files, request, fails):
    """The CPU's reply without drafts, and the GPU's, with them, which may fail on its way."""
    plain, chat = Chat.load(files), Chat.load(files, device="auto")
    plain.speculator.enabled = False
    *_, expected = plain.respond(request, Event())
    # Then the failure comes in the reply, and not in a long prompt.
    chat.prefill_ahead(replace(request, messages=()), Event(), request.messages[0])
    if fails:
        gpu.fail(after=4)
    *_, reply = chat.respond(request, Event())
    assert reply.tokens == expected.tokens
    assert reply.timings.accepted_tokens > 0
    return reply


@FAILURES
def test_a_format_holds(gpu, files, fails, device):
    request = replace(ASKED, output_format=OutputFormat("schema", json.dumps(SCHEMA)))
    reply = on_both(gpu, files, request, fails)
    assert (reply.finish_reason, reply.timings.device) == ("stop", device)
    assert json.loads(reply.content)["port"] in PORTS


@FAILURES
def test_a_tool_is_called(gpu, tmp_path, fails, device):
    # The committed programs' context has no room for a tool and its call.
    program = build(write_checkpoint(tmp_path / "checkpoint", "llama"), context=1024)
    files, calls = ModelFiles(program, write_tokenizer(tmp_path / "tokenizer")), []
    tool = Tool("tide", "", SCHEMA, lambda given: calls.append(given) or "Noon.", asks=False)
    request = replace(ASKED, tools=ToolOffer((tool,), required=True, max_rounds=1))
    reply = on_both(gpu, files, request, fails)
    assert (reply.error, reply.timings.device) == ("", device)
    on_cpu, on_gpu = calls
    assert on_gpu == on_cpu and on_gpu["port"] in PORTS


def overflow_last_row(logits):
    logits[-1] = np.nan
    return logits


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    plan=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), min_size=1, max_size=3),
    sound_calls=st.integers(0, 6),
    spoil=st.sampled_from([None, overflow_last_row]),
    stop_at=st.integers(1, 12),
)
def test_drafts_a_failure_and_a_stop_in_any_order_change_no_token(
    gpu, files, plan, sound_calls, spoil, stop_at
):
    """The stop comes just before a call, so one of the CPU's prefills meets it on its way."""
    prompt, length, cancel = random_tokens(20), 20, Event()

    def write(runner, written, drafter=None):
        wanted = [*prompt, *written]
        list(runner.prefill(wanted[runner.reuse(wanted) :], cancel))
        steps = runner.generate(Likeliest(), (), cancel, length - len(written), drafter)
        return [step for step in steps if not isinstance(step, str)]

    expected = write(LanguageModel.load(files).new_runner(), [])
    runner, calls = LanguageModel.load(files, device="auto").new_runner(), iter(range(1, 999))
    runner.before_call = lambda: next(calls) == stop_at and cancel.set()
    gpu.fail(after=sound_calls, spoil=spoil)
    written = write(runner, [], Oracle(expected, plan))
    assert runner.tokens == [*prompt, *written][: len(runner.tokens)]
    runner.before_call = None
    cancel.clear()
    written += write(runner, written, Oracle(expected[len(written) :], plan))
    assert written == expected
