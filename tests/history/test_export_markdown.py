"""Markdown exports, as cmark-gfm renders them with HTML allowed."""

import re
from pathlib import Path

import cmarkgfm
import lxml.html
import pytest
from cmarkgfm.cmark import Options
from hypothesis import given, settings
from hypothesis import strategies as st

from rushlight.chat.messages import Round
from rushlight.history.database import Database
from rushlight.history.exports.containing import contained
from rushlight.history.records import ChatSettings, Generation
from rushlight.history.store import Store
from rushlight.media.attach import attach_bytes
from tests.support.exchange import markdown_of

EXTENSIONS = [[], ["table", "autolink", "strikethrough", "tasklist"]]
PIECES = [
    *("\n", "\n", "\n\n", "\r", " ", "  ", "    ", "\t", "a", "\\", "`", "``", "```", "~~~"),
    *("> ", "- ", "1. ", "2. ", "# ", "## User", "---", "===", "|", "|-|-|\n", "*", "$"),
    *("<x>", "<x y=", "</x>", "<!--", "<?", "<pre>", "<script", "<![CDATA[", "<", ">", "&lt;"),
    *("[", "]", "](", ")", '"', "[a]: b", "http://a.b/", "www.a.b", "`<x>`"),
]
ODD_MARKDOWN = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


def rendered(markdown, extensions=EXTENSIONS[1], options=Options.CMARK_OPT_UNSAFE):
    return cmarkgfm.markdown_to_html_with_extensions(markdown, options, extensions)


def page(markdown, extensions=EXTENSIONS[1]):
    assert "raw HTML omitted" not in rendered(markdown, extensions, options=0)
    return lxml.html.fragment_fromstring(rendered(markdown, extensions), create_parent=True)


def speakers(tree):
    assert all(each.getparent() is tree for each in tree.iter("h1", "h2"))
    return [each.text_content() for each in tree.iter("h1", "h2")]


def test_a_reply_that_stops_in_a_fence_leaves_the_next_messages_alone(store, add_chat):
    question = "Why is <img src=x onerror=alert(1)> and List<String> bad? <!-- note"
    chat = add_chat("Write code", "```python\nprint(1", question, "Second answer")
    store.rename(chat, question)
    tree = page(markdown_of(store, chat))
    assert speakers(tree) == [question, "User", "Assistant", "User", "Assistant"]
    texts = [each.text_content() for each in tree if each.tag in ("p", "pre")]
    assert texts == ["Write code", "print(1\n", question, "Second answer"]


@pytest.mark.parametrize(
    "text",
    [
        "Use `List<String>` or **`<b>`**, as [this](https://example.org/a?b=1&c=2) says.",
        "1. Write:\n\n   ```html\n   <p>&lt;</p>\n   ```\n\n2. Run",
        "| Type | Use |\n|---|---|\n| `Vec<T>` | $a<b$ and x < y |",
        "### Low enough\n\n> <https://example.org>\n\n    <indented>",
    ],
)
def test_ordinary_markdown_is_written_as_it_stands(text):
    assert contained(text) == text


def test_a_messages_headings_go_below_its_speaker():
    assert contained("# A\n\n> ## B\n\nC\n---") == "### A\n\n> #### B\n\n#### C\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("&lt;b&gt; and \\<b>", "&lt;b&gt; and <b>"),
        ("[a]: https://example.org", "[a]: https://example.org"),
        ("<xsl:template>", "<xsl:template>"),
        ("> > a\n\t# <b>", "> > a\n\t# <b>"),
        ("2.\n    \n    <b>", "2.\n    \n    <b>"),
        (">" * 300, ">" * 300),
        ("- " * 30 + "<b>\n\n```", "- " * 30 + "<b>\n\n```"),
    ],
)
def test_no_word_vanishes(text, words):
    assert page(contained(text)).text_content().strip() == words


@settings(max_examples=120)
@given(ODD_MARKDOWN, ODD_MARKDOWN)
def test_whatever_is_written_anywhere_stays_in_its_place_as_text(first, second):
    store = Store(Database(None), Path())
    chat, label = store.create_chat(), f"m {second}"
    store.hold_settings(chat, ChatSettings(f"a\n\n{first}"))
    store.rename(chat, title := f"t {first}")
    made = Generation("m", model_label=label)
    question = store.add_message(chat, None, "user", first)
    reply = store.add_message(
        chat, question.id, "assistant", second, first, made, rounds=(Round(first, second),)
    )
    store.add_message(chat, reply.id, "user", "The end")
    for extensions in EXTENSIONS:
        tree = page(markdown_of(store, chat), extensions)
        expected = [title, "System", "User", label, "User"]
        if not re.search("http|www", first + second):  # An address takes in the escapes after it.
            assert speakers(tree) == [" ".join(each.split()) for each in expected]
        assert len(speakers(tree)) == len(expected) and tree[-1].text == "The end"


def test_a_summary_is_headed_as_one(store):
    made = Generation("m", model_label="Tiny")
    store.add_message(chat := store.create_chat(), None, "summary", "So far", generation=made)
    assert speakers(page(markdown_of(store, chat)))[1:] == ["Summary"]


def test_a_files_name_stays_text(store):
    item = attach_bytes(b"Notes", "<b>*a*\n# b.txt")
    store.add_message(chat := store.create_chat(), None, "user", "See", attachments=(item,))
    assert page(markdown_of(store, chat))[2].text == "Attached: <b>*a* # b.txt"
