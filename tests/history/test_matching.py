import pytest
from hypothesis import given
from hypothesis import strategies as st

from rushlight.history.matching import phrase_pattern, search_pattern


@pytest.mark.parametrize(
    ("typed", "text", "matches"),
    [
        ("cafe", "Café, CAFÉS, cafe\u0301", ["Café", "CAFÉ", "cafe\u0301"]),
        ("Żółw", "zołw żółw", ["zołw", "żółw"]),
        ("strasse", "Straße STRASSE", ["Straße", "STRASSE"]),
        ("office", "the oﬃce", ["oﬃce"]),
        ("don't", "don’t", ["don’t"]),
        ("ear th", "hear\n  the earth", ["ear\n  th"]),
        (" a", "ba  a", [" a"]),
        ("a.*[", "abc[ a.*[", ["a.*["]),
        ("мир", "МИР", ["МИР"]),
        ("北京", "我在北京。", ["北京"]),
        ("ﾗｰﾒﾝ", "ラーメン", ["ラーメン"]),
    ],
)
def test_a_phrase_is_found_however_it_is_spelled(typed, text, matches):
    assert phrase_pattern(typed).findall(text) == matches


@given(st.text(max_size=12).filter(str.strip))
def test_any_text_finds_itself(text):
    assert phrase_pattern(text).search(text) and search_pattern(text).search(text)


def test_a_search_marks_each_word_at_the_start_of_a_word():
    found = search_pattern("cat c++ 京 catalog").findall("Cats concat C++ 東京 catalogue")
    assert found == ["Cat", "C++", "京", "catalog"]
    assert search_pattern(" ") is phrase_pattern(" ") is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## A **needle** in `hay`", "A needle in hay"),
        ("> - [x] *needle* ~~old~~ _new_\n\n---\n\n+ next", "needle old new next"),
        ("**A *big* needle**, ***too***", "A big needle, too"),
        ("| a | b |\n|:--|--:|\n| needle | c<br>d |", "a b needle c d"),
        ("[needle](https://example.com/a) ![b](https://example.com/b)", "needle b"),
        ("[here](https://needle.example)", "…re](https://needle.example)"),
        ("```python\n# needle **a** | b\n```\n**c**", "# needle **a** | b c"),
        ("```\n" + "x\n" * 900 + "# needle *a*", "…x x x x # needle *a*"),
        (
            "needle 2*3*4 a_b_c __init__ `*a*` 5 * 6 * 7",
            "needle 2*3*4 a_b_c __init__ *a* 5 * 6 * 7",
        ),
        ("word " * 500 + "un **néedle**", "…word un néedle"),
    ],
    ids=lambda text: text[:16],
)
def test_an_excerpt_has_no_marks_and_loses_no_words(store, add_chat, text, expected):
    add_chat("q", text)
    assert [hit.excerpt for hit in store.search("needle")] == [expected]
