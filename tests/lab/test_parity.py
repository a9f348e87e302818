"""Verdicts on records with a known cause, made here with tiny models."""

import json
from threading import Event

import numpy as np
import pytest

from rushlight.chat.phone.policy import PHONE
from rushlight.engine.runtime.program import load_program
from rushlight.errors import RushlightError
from rushlight.lab.parity.noise import Noise
from rushlight.lab.parity.record import read_record
from rushlight.lab.parity.suspects import Suspects
from rushlight.lab.parity.verdict import judge_record
from rushlight.lab.replay import Replay
from rushlight.lab.weights import OtherWeights
from tests.support.lab import LETTERS, exchange_with, tiny_chat
from tests.support.parity_trial import judge
from tests.support.phone import Template, draw
from tests.support.scripted import scripted_chat
from tests.support.tiny import CHATML, PROGRAMS

BOS = "<|endoftext|>"
QUESTION = [{"role": "user", "content": "Tell me"}]
GREEDY = {"temperature": 0}


@pytest.fixture
def chat(tmp_path):
    return tiny_chat(tmp_path, template="{{ bos_token }}" + CHATML, bos=BOS)


@pytest.fixture
def run(chat, tmp_path):
    """Makes a record of the tiny model without the product's sampler or prompts."""
    template = Template(tmp_path)

    def run(stated=GREEDY, used=None, prompt=lambda ids: ids, program="llama", noise=0.0):
        ids = prompt(template.encode(template.render(QUESTION, True)))
        forward, dice = load_program(PROGRAMS / f"{program}.pte").forward, np.random.RandomState(0)
        config, tokens, tops = stated if used is None else used, [], []
        while len(tokens) < 24:
            fed = ([tokens[-1]], len(ids) + len(tokens) - 1) if tokens else (ids, 0)
            logits = forward(*fed)[: chat.model.tokenizer.size]
            logits = logits + dice.normal(0, noise, len(logits))
            tops.append([[int(t), float(logits[t])] for t in np.argsort(-logits)[:5]])
            tokens.append(draw(logits, tokens, config, config.get("seed", 77)))
        fields = {"messages": QUESTION, "settings": stated, "reply": template.decode(tokens)}
        return fields | {"prompt_tokens": ids, "tokens": tokens, "top_logits": tops}

    return run


def said(verdict):
    return " ".join([verdict.summary, *verdict.evidence])


@pytest.mark.parametrize("settings", [GREEDY, {"seed": 3}, {}, {"repetitionPenalty": 1.5}])
def test_the_same_run_matches(chat, run, settings):
    verdict = judge(chat, run(settings))
    assert (verdict.cause, verdict.first_difference) == ("match", None)


@pytest.fixture
def quantized(chat, monkeypatch):
    """Gives the float32 model the noise of a quantized one."""
    monkeypatch.setattr("rushlight.lab.parity.trial.measure_noise", lambda *_: Noise(0.15, True))


def test_what_is_noise_in_a_quantized_model_is_a_fault_in_a_float32_one(chat, run):
    assert judge(chat, run(noise=0.15)).cause == "divergence"
    assert judge(chat, run(noise=0.15), ["prompt_tokens"]).cause == "unexplained"


def test_noise_is_marked_at_the_first_token_that_it_changed(chat, run, quantized):
    clean, noisy = run(), run(noise=0.15)
    first = next(n for n, token in enumerate(noisy["tokens"]) if token != clean["tokens"][n])
    verdict = judge(chat, noisy)
    assert (verdict.cause, verdict.first_difference) == ("noise", first)
    verdict = judge(chat, noisy, ["top_logits"])
    assert verdict.cause in ("noise", "undecided") and verdict.first_difference == first


def test_noise_on_other_weights_still_agrees_but_is_not_put_down_to_rounding(chat, run, quantized):
    record = read_record(json.dumps(run(noise=0.15)))
    verdict = judge_record(chat, record, Event(), other_weights=OtherWeights("Rebuilt."))
    assert (verdict.cause, verdict.evidence[0]) == ("noise", "Rebuilt.")
    assert "or by other weights" in verdict.summary


def test_log_probabilities_serve_as_logits(chat, run):
    record = run()
    shifted = [[[token, logit - 9] for token, logit in top] for top in record["top_logits"]]
    assert judge(chat, record | {"top_logits": shifted}).cause == "match"


def test_a_changed_token_is_not_noise_where_the_logits_are_the_same(chat, run):
    record = run()
    runner_up = record["top_logits"][-1][1][0]
    verdict = judge(chat, record | {"tokens": [*record["tokens"][:-1], runner_up]})
    assert (verdict.cause, verdict.first_difference) == ("settings", 23)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda ids: ids[1:], f"{BOS} is missing"),
        (lambda ids: ids[:1] + ids, f"{BOS} is doubled"),
        (lambda ids: ids[:-1], "the template, or the messages, gave another text"),
    ],
)
def test_recorded_prompt_ids_name_what_is_wrong(chat, run, change, words):
    verdict = judge(chat, run(prompt=change))
    assert verdict.cause == "prompt" and words in verdict.summary
    assert "Given the recorded prompt, this runtime agrees" in said(verdict)


def test_the_same_prompt_in_other_tokens_is_told_from_another_template():
    chat = scripted_chat("ok")
    encode, text = chat.model.tokenizer.encode, "<|im_start|>user\nthe<|im_end|>\n<|im_start|>"
    cut = [*encode(text[:18]), *encode(text[18:] + "assistant\n")]
    fields = {"messages": [{"role": "user", "content": "the"}], "reply": "ok"}
    assert "cut into other tokens" in judge(chat, fields | {"prompt_tokens": cut}).summary


def test_a_wrong_prompt_is_inferred_without_its_ids(chat, run):
    record = run(prompt=lambda ids: chat.model.tokenizer.encode("Tell me"))
    verdict = judge(chat, record, ["prompt_tokens"])
    assert verdict.cause == "prompt" and "no chat template" in verdict.summary


@pytest.mark.parametrize("without", [["prompt_tokens"], ["prompt_tokens", "top_logits"]])
def test_usual_mistakes_are_told_apart(chat, run, tmp_path, without):
    template = Template(tmp_path)

    def with_system(text):
        messages = [{"role": "system", "content": text}, *QUESTION]
        return run(prompt=lambda _: template.encode(template.render(messages, True)))

    assert judge(chat, run(prompt=lambda ids: ids[:1] + ids), without).mistake == "doubled_bos"
    assert judge(chat, run(prompt=lambda ids: ids[1:]), without).mistake == "missing_bos"
    assert judge(chat, with_system("You are a helpful assistant."), without).mistake == "system"
    unknown = judge(chat, pirate := with_system("Arr."), without)
    assert unknown.cause == "unexplained" and "Log next: prompt_tokens" in said(unknown)
    assert judge(chat, pirate, without, suspects=Suspects(system_prompt="Arr.")).mistake == "system"


def test_a_variant_is_named_and_one_that_cannot_load_is_passed_over(chat, run, tmp_path):
    def broken():
        raise RushlightError("It is damaged.")

    lfm = tiny_chat(tmp_path / "lfm", "lfm", "{{ bos_token }}" + CHATML, BOS)
    suspects = Suspects({"tiny:broken": broken, "tiny:lfm": lambda: lfm})
    for without in ((), ["top_logits", "prompt_tokens"]):
        verdict = judge(chat, run(program="lfm"), without, suspects=suspects)
        assert verdict.cause == "variant" and "tiny:lfm" in verdict.summary
        assert "tiny:broken could not be tried. It is damaged." in verdict.evidence


def test_a_few_tokens_that_suit_other_settings_better_do_not_pass(chat, run):
    record = run({}, GREEDY)
    for length in (2, 4, 8):
        short = {name: record[name][:length] for name in ("tokens", "top_logits")}
        assert judge(chat, record | short).cause in ("undecided", "settings")


def test_sampling_is_not_blamed_without_logits_since_any_fault_looks_like_it(chat, run):
    verdict = judge(chat, run(GREEDY, {}), ["top_logits"])
    assert verdict.cause == "unexplained" and "Log next: tokens with top_logits" in said(verdict)


@pytest.mark.parametrize("echo", ["assistant", "user\nTell me<|im_end|>\n<|im_start|>assistant"])
def test_an_echo_is_named_unless_it_was_asked_for(echo):
    chat = scripted_chat("ok")
    record = {"messages": QUESTION, "reply": f"<|im_start|>{echo}\nok"}
    assert judge(chat, record).cause == "echo"
    assert judge(chat, record | {"settings": GREEDY | {"echo": True}}).cause == "match"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "match"),
        ({"ended": True}, "early_end"),
        ({"stats": [{"numTokens": 30}]}, "match"),
        ({"ended": True, "settings": GREEDY | {"maxNewTokens": 2}}, "match"),
        ({"stats": [{"numGeneratedTokens": 2, "firstTokenMs": 1.5}]}, "early_end"),
        (
            {"stats": {"numTokens": 2, "prefill": {"numTokens": 9}}, "finishReason": "stop"},
            "early_end",
        ),
    ],
)
def test_an_early_end_is_seen_from_the_record_or_its_statistics(fields, cause):
    record = {"messages": QUESTION, "settings": GREEDY | {"maxNewTokens": 40}, "reply": "Go"}
    assert judge(scripted_chat("Go on"), record | fields).cause == cause


def test_a_prompt_of_another_length_is_seen_in_the_statistics(chat, run):
    header = len(chat.model.tokenizer.encode("<|im_start|>assistant\n"))
    record, text = run(prompt=lambda ids: [*ids, 70]), ["prompt_tokens", "top_logits"]
    assert judge(chat, record | {"stats": [{"numPromptTokens": header}]}, text).cause != "prompt"
    assert (
        judge(chat, record | {"stats": [{"numPromptTokens": header + 1}]}, text).cause == "prompt"
    )


def test_0_10_ignores_the_settings_that_it_lacks(chat, run):
    record = run(GREEDY | {"repetitionPenalty": 1.5}, GREEDY)
    assert judge(chat, record).cause == "settings"
    verdict = judge(chat, record | {"runtime_version": "0.10.2"})
    assert verdict.cause == "match" and "ignores repetitionPenalty" in said(verdict)


def test_0_10_may_sample_as_if_it_were_greedy_but_not_outside_its_nucleus(chat, run):
    stated = {"temperature": 0.8, "echo": False}
    assert judge(chat, run(stated, GREEDY)).cause == "match"
    hot = {"temperature": 5, "topK": 200, "topP": 1, "minP": 0}
    assert judge(chat, run(stated, hot)).cause == "settings"


@pytest.mark.parametrize(
    ("stated", "used", "words"),
    [
        (GREEDY, {}, "temperature 0.8"),
        ({"seed": 1}, {"seed": 1000}, "another seed"),
        ({}, GREEDY, "temperature 0"),
        (GREEDY | {"maxNewTokens": 10}, GREEDY, "the limit is 10"),
    ],
)
def test_other_settings_are_named(chat, run, stated, used, words):
    verdict = judge(chat, run(stated, used))
    assert verdict.cause == "settings" and words in said(verdict), said(verdict)


@pytest.mark.parametrize("without", [(), ["top_logits"]])
def test_another_model_is_a_divergence(chat, run, without):
    assert judge(chat, run(program="lfm"), without).cause == "divergence"


@pytest.mark.parametrize("pasted", ["Done.<|end|>More", "Done.<|end|>", "Done.More"])
def test_a_missed_end_token_is_found_shown_or_hidden(pasted):
    chat = scripted_chat("ok", added=["<|end|>"], end_tokens=["<|end|>"])
    script = follow_script(chat, "Done.<|end|>More")
    verdict = judge(chat, {"messages": QUESTION, "reply": pasted})
    assert verdict.cause == "end_token" and "get_eos_ids lists [2] and not" in said(verdict)
    ended = {"messages": QUESTION, "reply": "Done.", "tokens": script[:6]}
    assert judge(chat, ended).cause == "match"


@pytest.mark.parametrize("pasted", ["Go over it by the", "Go over it by th"])
def test_pasted_text_gets_the_models_own_spelling_and_its_leading_space(pasted):
    chat = scripted_chat("ok")
    script = follow_script(chat, " Go ove", "r it by the")
    verdict = judge(chat, {"messages": QUESTION, "reply": pasted})
    assert verdict.cause == "match"
    assert [step.token.id for step in verdict.steps] == script


def test_an_empty_reply_is_judged_as_an_end_at_once():
    assert judge(scripted_chat(""), {"messages": QUESTION, "reply": ""}).cause == "match"
    assert judge(scripted_chat("ok"), {"messages": QUESTION, "reply": ""}).cause == "early_end"


def follow_script(chat, *pieces):
    """Makes the model sure of each next token of `pieces`, and of nothing once it has left them."""
    encode, cache = chat.model.tokenizer.encode, []
    script = [token for piece in pieces for token in encode(piece)]
    whole = encode("<|im_start|>user\nTell me<|im_end|>\n<|im_start|>assistant\n") + script

    def forward(tokens, position):
        cache[position:] = tokens
        logits = np.zeros(chat.model.contract.vocabulary, np.float32)
        if cache == whole[: len(cache)]:
            logits[[*whole, 2][len(cache)]] = 20
        return logits

    chat.program.forward = forward
    return script


def test_a_replay_in_blocks_has_the_logits_of_one_token_at_a_time(tmp_path):
    for name in ("llama", "lfm", "published-0.10"):
        chat = tiny_chat(tmp_path / name, name)
        first = exchange_with(chat, "One", policy=PHONE)
        exchange = exchange_with(chat, *first.request.messages, "Two", policy=PHONE)
        replay, tokens = Replay(chat, exchange, Event()), [*LETTERS] * 4
        scored = list(replay.score(tokens, len(tokens), ""))
        np.testing.assert_array_equal(scored, list(replay.steps(tokens, "")))
