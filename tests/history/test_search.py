from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rushlight.history.database import Database
from rushlight.history.store import Store

TEXTS = {
    "chinese": "我们明天去北京看长城",
    "japanese": "東京でラーメンを食べましたPython入門",
    "thai": "ฉันชอบกินข้าวผัด",
    "hindi": "मुझे किताबें पसंद हैं",
    "french": "Un café à Genève, don’t you think",
    "code": 'In C++ write say("hi") or title:x',
    "logic": "cats AND dogs NOT birds",
    "plain": "cats chase dogs in C",
}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("北京", {"chinese"}),
        ("京", {"chinese", "japanese"}),
        ("京北", set()),
        ("ラーメン", {"japanese"}),
        ("ﾗｰﾒﾝ", {"japanese"}),
        ("python", {"japanese"}),
        ("ข้าว", {"thai"}),
        ("किताब", {"hindi"}),
        ("CAFE gen", {"french"}),
        ("don't", {"french"}),
        ("c++", {"code"}),
        ('"', {"code"}),
        ('"hi"', {"code"}),
        ("title:x", {"code"}),
        ("cats AND dogs", {"logic"}),
        ("cats NOT birds", {"logic"}),
        ("cats OR", set()),
        ("cat*", set()),
        ("dogs cats", {"logic", "plain"}),
        ("  ", set()),
    ],
)
def test_search_finds_exactly(store, add_chat, query, expected):
    names = {add_chat("…", text): name for name, text in TEXTS.items()}
    assert {names[hit.chat.id] for hit in store.search(query)} == expected


def test_a_chat_is_listed_once_with_its_last_match(store, add_chat):
    chat = add_chat("needle", "hay " * 50 + "the needle is here")
    [hit] = store.search("needle")
    assert hit.message_id == store.branch(chat)[1]
    assert hit.excerpt == "…hay the needle is here"


def test_a_title_is_searched_too(store, add_chat):
    store.rename(add_chat("hello"), "Tax return")
    [hit] = store.search("tax")
    assert (hit.chat.title, hit.message_id) == ("Tax return", None)


@given(st.text())
def test_any_message_is_found_by_its_own_text(text):
    store = Store(Database(None), Path())
    store.add_message(store.create_chat(), None, "user", f"word {text}")
    assert len(store.search(f"word {text}")) == 1
