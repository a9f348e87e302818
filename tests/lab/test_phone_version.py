"""Match phone under react-native-executorch 0.10."""

from threading import Event
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from rushlight.chat.phone.policy import PHONE, PHONE_0_10
from rushlight.chat.phone.stock_sampler import StockSampler
from rushlight.errors import RushlightError
from rushlight.history.records import ChatSettings
from rushlight.lab.parity.exchanges import export_record
from rushlight.lab.parity.record import read_record
from rushlight.lab.parity.verdict import judge_record
from rushlight.service.requests import policy_of, sampling_for
from tests.support.lab import TINY, exchange_with, tiny_chat


def test_stored_chats_keep_0_11():
    assert policy_of(msgspec.json.decode('{"match_phone": true}', type=ChatSettings)) is PHONE
    assert policy_of(ChatSettings(match_phone=True, phone_version="0.10")) is PHONE_0_10


def test_only_a_temperature_and_a_limit_can_be_set():
    model = SimpleNamespace(sampling={"temperature": 0.2, "top_k": 20, "repeat_penalty": 1.1})
    options = sampling_for(model, {}, PHONE_0_10)
    assert (options.temperature, options.top_k, options.repeat_penalty) == (0.2, 0, 1)
    assert options.max_tokens is None
    with pytest.raises(RushlightError, match=r"0\.10 cannot set top_k"):
        sampling_for(model, {"top_k": 5}, PHONE_0_10)


def test_a_reply_is_exported_with_its_version_and_matches(tmp_path):
    chat = tiny_chat(tmp_path, "lfm")
    exchange = exchange_with(chat, "Go", policy=PHONE_0_10, max_tokens=30)
    record = read_record(export_record(chat, TINY, exchange, Event()).to_json())
    assert record.runtime_version == "0.10"
    assert "same tokens" in judge_record(chat, record, Event()).summary


def test_the_first_token_is_the_best_and_the_rest_share_a_draw_within_the_nucleus():
    # At temperature 0.5 these are shares of 0.54, 0.30, 0.14 and 0.02, so top-p drops the last.
    logits, counts = np.log(np.float32([0.3, 0.4, 0.08, 0.2])), np.zeros(4)
    for second in range(1_700_000_000, 1_700_000_400):
        sampler = StockSampler(0.5, second, 0, 4)
        first, *rest = (sampler.sample(logits.copy()) for _ in range(4))
        assert first == 1 and len(set(rest)) == 1
        counts[rest[0]] += 1
    assert counts[2] == 0 and counts / 400 == pytest.approx([0.31, 0.55, 0, 0.14], abs=0.06)
