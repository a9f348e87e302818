"""Holds a build of SmolLM2-135M to the perplexity that transformers gave."""

import json

import pytest

from rushlight.chat.session import Chat
from rushlight.lab.evaluation.scores import score_windows
from rushlight.lab.evaluation.texts import builtin_text, cut_windows
from tests.support.tiny import RECORDED


def assert_as_transformers(files, within):
    theirs = json.loads((RECORDED / "transformers-perplexity.json").read_bytes())
    chat = Chat.load(files)
    windows = cut_windows(chat.model.tokenizer, builtin_text(), theirs["window"])
    score = score_windows(chat.runner.program, windows)
    assert [len(ids) - 1 for ids in windows] == [each["tokens"] for each in theirs["windows"]]
    assert score.perplexity == pytest.approx(theirs["perplexity"], rel=within)
