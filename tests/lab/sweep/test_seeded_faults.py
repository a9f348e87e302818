"""Each check of the built-in suite passes on a sound model, and goes red on a broken one."""

import itertools
import re
from threading import Event

import msgspec
import numpy as np
import pytest
from tokenizers import Tokenizer, processors

from rushlight.chat import model_pass
from rushlight.chat.model_pass import ModelPass
from rushlight.chat.session import Chat
from rushlight.engine.runtime.read_ahead import ReadAhead
from rushlight.engine.runtime.runner import SequenceRunner
from rushlight.lab import bench
from rushlight.lab.sweep.comparing import compare_variants
from rushlight.lab.sweep.judging import judge
from rushlight.lab.sweep.results import ModelResult
from rushlight.lab.sweep.subject import Listing, Subject
from rushlight.lab.sweep.suite import load_suite
from tests.lab.sweep.pupil import BOS, CALL, CONTEXT, TEMPLATE, Pupil, installed, pupil
from tests.support.stand_ins import STAND_INS
from tests.support.tiny import CHATML, write_model

SUITE = load_suite()
CHECKS = {check.id: check for check in SUITE.checks}
OF_THEIR_OWN = {"variants", "image", "audio", "speed", "memory"}
# These read real files, in test_gate.py and test_planted.py.
OF_THEIR_OWN |= {"phone", "weights", "context", "text", "reference", "siblings"}
PRINTS_TOOLS = "{{ tools or '' }}" + TEMPLATE


def run(subject, check_id, **changes):
    """Every answer is required of the pupil, unless `changes` says otherwise."""
    if hasattr(CHECKS[check_id], "required_of"):
        changes = {"required_of": ("pupil",)} | changes
    return judge(subject, msgspec.structs.replace(CHECKS[check_id], **changes), SUITE.attachments)


def assert_red(cell, words):
    assert cell.status == "fail" and words in cell.message, cell.message


def real(folder, program):
    model = installed(folder, write_model(folder, program))
    return Subject(Chat.load(model.files), model, Listing(), 0)


def nan_in_decode(logits, tokens):
    logits[7] = np.nan if len(tokens) == 1 else 0
    return logits


def unrepeatable(seeds=itertools.count()):  # noqa: B008
    return lambda logits, _: logits + 9 * np.random.default_rng(next(seeds)).random(320, "f4")


def short_sighted(prompt):
    return "Juniper." if "juniper" in prompt[-CONTEXT // 2 :] else "No idea."


def another_call(prompt):
    return CALL.replace("Oslo", str(prompt.count("17 degrees")))


def says(**answers):
    return {"answers": {words.replace("_", " "): text for words, text in answers.items()}}


FAULTS = [
    ("metadata", {"listing": {"context": 4096}}, "context of 4,096, and the file 1,500"),
    ("metadata", {"listing": {"modalities": ("text", "image")}}, "it takes text and image"),
    ("metadata", {"end_tokens": ("<|end|>",)}, "has no token <|end|>"),
    ("metadata", {"contract": {"vocabulary": 330}}, "get_vocab_size gives 320"),
    ("metadata", {"contract": {"vocabulary": 900}}, "ids for 900 logits"),
    ("end-ids", {"contract": {"end_ids": (0,)}}, "ends with '<|im_end|>' (2), but the file"),
    ("end-ids", {"contract": {"end_ids": ()}}, "lists no end id"),
    ("end-ids", {"contract": {"end_ids": (2, 151643)}}, "151643, which is no control token"),
    # As with Phi: the file lists the tokenizer's EOS, and turns end with another token.
    ("end-ids", {"template": TEMPLATE.replace("<|im_end|>", BOS)}, f"ends with '{BOS}'"),
    ("bos", {"template": CHATML, "family": "llama-3.2"}, "not <|begin_of_text|>"),
    ("bos", {"template": "{{ bos_token }}" + TEMPLATE}, "twice"),
    ("bos", {"template": "\n " + TEMPLATE}, f"not {BOS}"),
    ("bos", {"bos": None}, "tokenizer_config.json has none"),
    ("special-tokens", {"contract": {"end_ids": (0,)}}, "<|im_end|>, is not among"),
    ("template", {"template": TEMPLATE.replace("im_start", "start")}, "prints <|start|>, which"),
    ("template", {"template": TEMPLATE.replace("in messages", "in messages[1:]")}, "leaves out"),
    ("template", {"template": TEMPLATE.replace("add_generation_prompt", "0")}, "open the reply"),
    ("logits", {"spoil": lambda logits, _: logits * 0}, "After the prompt, the logits are flat"),
    ("logits", {"spoil": nan_in_decode}, "After token 1 of the reply, 1 of"),
    ("fact-capital", says(France="Parisian cheese."), "lacks “Paris”"),
    ("fact-capital", {"spoil": nan_in_decode}, "Cannot choose a token"),
    ("fact-sum", {"answers": {"2 + 2": "42"}}, "does not match"),
    ("fact-planet", says(largest="Mars."), "It is “Mars.”"),
    ("control-tokens", says(fruit="A pear.<|im_start|>"), "shows <|im_start|>"),
    ("control-tokens", says(fruit="A pear.<|end|>"), "shows <|end|>"),
    ("ends", says(hello="la " * 200) | {"listing": {"reasoning": False}}, "not ended after 256"),
    ("reasoning", {"answers": {"12 + 30": "<think>Hm"}}, "No answer followed the reasoning"),
    ("reasoning", {"answers": {"12 + 30": "42"}}, "wrote no reasoning"),
    ("tool-call", says(Oslo="Sunny."), "did not call get_weather"),
    ("tool-call", says(Oslo=CALL.replace("Oslo", "Bergen")), "Bergen"),
    ("tool-call", says(Oslo=CALL.replace("}}", "")), "does not parse"),
    ("tool-answer", {"answers": {"17 degrees": ""}}, "no answer after its tool calls"),
    ("tool-answer", {"answers": {"17 degrees": "It is 170."}}, "lacks “17”"),
    ("tool-loop", {"answers": {"17 degrees": CALL}}, "2 calls, and the limit is 1"),
    ("tool-loop", {"answers": {"17 degrees": another_call}}, "5 calls"),
    ("tool-unneeded", says(Italy="[]"), "It is “[]”"),
    ("tool-unneeded", says(Italy=CALL), "1 call, and the limit is 0"),
    (
        "tool-unneeded",
        says(Italy=lambda prompt: "[]" if "get_weather" in prompt else "Rome.")
        | {"tool_format": "hammer", "template": PRINTS_TOOLS},
        "wrote [], and answered only once",
    ),
    ("choice", says(animal="A cloud"), "lacks “horse”"),
    ("schema", says(Lisbon='{"city": "' + "a" * 200), "not JSON"),
    ("seeds", {"spoil": unrepeatable()}, "Seed 1 gave two different replies"),
    ("seeds", says(story="Once."), "Seeds 1 and 2 gave the same"),
    ("recall-turns", {"template": TEMPLATE.replace("messages", "messages[-1:]")}, "leaves out"),
    ("recall-turns", {"answers": {"boat called": "No idea."}}, "No idea"),
    ("recall-far", says(password=short_sighted), "of 1,500 tokens, the answer lacks"),
    ("load-time", {"load_s": 61}, "61.00 s"),
]  # fmt: skip


def deaf_prefill(self, tokens, cancel, prefill=SequenceRunner.prefill):
    return prefill(self, tokens, Event())


def clearing_respond(self, request, cancel, respond=Chat.respond):
    cancel.clear()
    return respond(self, request, cancel)


def no_guide(*arguments):
    return None


OWN_FAULTS = [
    ("stop-before", Chat, "respond", clearing_respond, "not withdrawn|more tokens were read"),
    (
        "stop-during",
        SequenceRunner,
        "prefill",
        deaf_prefill,
        "more tokens were read after the stop",
    ),
    ("stop-during", ModelPass, "withdraw", lambda self: None, "cache still holds"),
    ("choice", model_pass, "answer_guide", no_guide, "none of the choices"),
    ("schema", model_pass, "answer_guide", no_guide, "breaks the schema at \\$.city"),
]


def test_every_check_has_a_seeded_fault():
    seeded = {fault[0] for fault in (*FAULTS, *OWN_FAULTS)}
    assert seeded | OF_THEIR_OWN | {"rewind"} == CHECKS.keys()


@pytest.mark.parametrize("check_id", [name for name in CHECKS if name not in OF_THEIR_OWN])
def test_a_sound_model_passes(tmp_path, check_id):
    cell = run(pupil(tmp_path), check_id)
    assert cell.status == "pass", cell.message


@pytest.mark.parametrize(("check_id", "fault", "words"), FAULTS, ids=[f[0] for f in FAULTS])
def test_a_broken_model_or_template_fails(tmp_path, check_id, fault, words):
    assert_red(run(pupil(tmp_path, **fault), check_id), words)


@pytest.mark.parametrize(("check_id", "owner", "name", "broken", "words"), OWN_FAULTS)
def test_a_broken_runner_fails(tmp_path, monkeypatch, check_id, owner, name, broken, words):
    monkeypatch.setattr(owner, name, broken)
    monkeypatch.setattr(ModelPass, "_weigh_choices", lambda self: ())
    loose = says(animal="The horse", Lisbon='{"city": 1, "country": "Lisbon, Portugal"}')
    cell = run(pupil(tmp_path, **loose), check_id)
    assert cell.status == "fail" and re.search(words, cell.message), cell.message


@pytest.mark.parametrize("program", ["llama", "lfm", *STAND_INS])
def test_real_programs_stop_and_rewind_exactly(tmp_path, program):
    subject = real(tmp_path, program)
    for check_id in ("rewind", "stop-before", "stop-during", "seeds", "logits", "metadata"):
        cell = run(subject, check_id)
        assert cell.status == "pass", cell.message


def test_convolution_state_that_leaks(tmp_path):
    subject = real(tmp_path, "lfm")
    subject.chat.runner.program.rewind = "position"
    assert_red(run(subject, "rewind"), "After a rewind to token")


def test_convolution_state_that_outlives_a_reset(tmp_path):
    subject = real(tmp_path, "lfm")
    subject.chat.runner.program.reset = lambda: None
    assert_red(run(subject, "rewind"), "After a rewind to")


def test_a_template_without_the_bos_that_its_tokenizer_adds(tmp_path):
    assert run(pupil(tmp_path, template=CHATML), "bos").status == "skip"
    subject = pupil(tmp_path, template=CHATML)
    adding = Tokenizer.from_str(subject.model.tokenizer.source)
    adding.post_processor = processors.TemplateProcessing(f"{BOS} $A", None, [(BOS, 0)])
    subject.model.tokenizer.source = adding.to_str()
    assert_red(run(subject, "bos"), f"starts with '<|im_start|>' (1), not {BOS}")


def test_variants_that_disagree():
    def variant(name, *end_ids):
        return ModelResult(name=name, family="f", machine="m", end_ids=end_ids)

    one, same, other = variant("a:1", 2, 0), variant("a:2", 0, 2), variant("a:3", 2)
    assert compare_variants(one, [one, same, variant("b:1", 9)]).status == "pass"
    assert compare_variants(one, [one, variant("b:1", 9)]).status == "skip"
    assert_red(compare_variants(one, [one, same, other]), "It ends at [0, 2], and a:3 at [2].")


@pytest.mark.parametrize(("check_id", "word"), [("image", "window"), ("audio", "garden")])
def test_an_encoder_that_gives_nothing(tmp_path, monkeypatch, check_id, word):
    """The encoders are real, and the pupil answers only if their rows reach it."""
    assert run(pupil(tmp_path), check_id).status == "skip"

    def perceiving(blind):
        subject = real(tmp_path, {"image": "lfm-vl", "audio": "stand-ins/lfm3-audio"}[check_id])
        runner, media = subject.chat.runner, subject.chat.runner.program.media

        def answer(prompt):
            rows = [media.row(token) for token in runner.program.cache if token < 0]
            return word if np.any(rows) else "Nothing."

        contract = vars(subject.model.contract)
        runner.program = Pupil(subject.model.tokenizer, {"in this": answer}, None, contract)
        runner.program.media = media
        runner._ahead = ReadAhead(runner.program, runner.chunk)
        if blind:
            encode = media.encoders.encode

            def encode_to_zeros(*given):
                encoded = encode(*given)
                encoded.rows[:] = 0
                return encoded

            monkeypatch.setattr(media.encoders, "encode", encode_to_zeros)
        return run(subject, check_id)

    sound = perceiving(blind=False)
    assert sound.status == "pass" and "rows of media]" in sound.exchanges[0].prompt, sound.message
    assert_red(perceiving(blind=True), f"lacks “{word}”")


@pytest.mark.parametrize(
    ("prefill_s", "decode_s", "status"),
    [(1 / 8, 0.5, "pass"), (1, 0.5, "fail"), (1 / 8, 2, "fail")],
)
def test_a_slow_model(tmp_path, monkeypatch, prefill_s, decode_s, status):
    clock = [0.0]

    def take_time(logits, tokens):
        clock[0] += decode_s if len(tokens) == 1 else prefill_s * len(tokens)
        return logits

    monkeypatch.setattr(bench, "perf_counter", lambda: clock[0])
    cell = run(pupil(tmp_path, spoil=take_time), "speed")
    assert cell.status == status
    assert cell.figures == pytest.approx(
        {"prefill_512": 1 / prefill_s, "decode_0": 1 / decode_s}, 0.05
    )


@pytest.mark.parametrize(("peak", "status"), [(900e6, "pass"), (1100e6, "fail")])
def test_a_model_that_takes_more_memory_than_its_file_explains(tmp_path, monkeypatch, peak, status):
    monkeypatch.setattr(bench, "peak_memory", lambda: peak)
    cell = run(pupil(tmp_path), "memory")
    assert (cell.status, cell.figures) == (status, {"peak_rss_mb": peak / 1e6})
    assert run(pupil(tmp_path), "memory", max_mb=1).status == "fail"


def test_a_wrong_answer_fails_only_where_it_is_required(tmp_path):
    def outcome(required_of, **fault):
        cell = run(pupil(tmp_path, **fault), "fact-capital", required_of=required_of)
        return cell.outcome, cell.right

    assert outcome(()) == ("pass", True)
    assert outcome(("other",), **says(France="Lyon.")) == ("miss", False)
    assert outcome(("other", "Pup*"), **says(France="Lyon.")) == ("fail", False)
    assert outcome(msgspec.UNSET, **says(France="Lyon.")) == ("fail", None)
    # No model is too small to write something, or to give finite logits.
    assert outcome((), **says(France=""))[0] == outcome((), spoil=nan_in_decode)[0] == "fail"


def test_a_broken_format_fails_a_model_that_need_not_know_the_answer(tmp_path, monkeypatch):
    monkeypatch.setattr(model_pass, "answer_guide", no_guide)
    monkeypatch.setattr(ModelPass, "_weigh_choices", lambda self: ())
    cell = run(pupil(tmp_path, **says(animal="The horse")), "choice", required_of=())
    assert_red(cell, "none of the choices")


def test_an_argument_is_compared_as_a_value(tmp_path):
    def status(city):
        call = msgspec.structs.replace(CHECKS["tool-call"].expect.call, arguments={"city": "5"})
        expect = msgspec.structs.replace(CHECKS["tool-call"].expect, call=call)
        subject = pupil(tmp_path, **says(Oslo=CALL.replace("Oslo", city)))
        return run(subject, "tool-call", expect=expect).status

    assert [status(city) for city in ("5", "-5", "0.5")] == ["pass", "fail", "fail"]


def test_an_empty_reply_is_reported_once(tmp_path):
    cell = run(pupil(tmp_path, **says(France="")), "fact-capital")
    assert (cell.status, cell.message) == ("fail", "The reply is empty.")


def test_reasoning_is_skipped_for_a_model_without_it(tmp_path):
    cell = run(pupil(tmp_path, listing={"reasoning": False}), "reasoning")
    assert (cell.status, cell.message) == ("skip", "The model does not reason.")


def test_a_model_that_always_reasons_gets_room_for_it(tmp_path):
    long_thought = says(France=f"<think>{'hm ' * 80}</think>Paris.")
    assert run(pupil(tmp_path, **long_thought), "fact-capital").status == "pass"


def test_a_cell_holds_what_the_model_read_and_wrote(tmp_path):
    (exchange,) = run(pupil(tmp_path), "fact-capital").exchanges
    assert exchange.prompt == (
        f"{BOS}<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n"
    )
    assert (exchange.reply, exchange.finish_reason) == ("Paris.", "stop")


def test_recall_fills_the_share_of_the_context_that_was_asked(tmp_path):
    subject = pupil(tmp_path)
    (exchange,) = run(subject, "recall-far").exchanges
    assert 0.87 * CONTEXT < len(subject.model.tokenizer.encode(exchange.prompt)) <= 0.9 * CONTEXT
