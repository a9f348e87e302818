import csv
import io
import json
from dataclasses import replace

import pytest

from rushlight.errors import RushlightError
from rushlight.lab.evaluation.answers import is_right
from rushlight.lab.evaluation.dataset import MATCHES, builtin_set, read_set

SCHEMA = {"type": "object", "properties": {"n": {}}, "required": ["n"]}
RECORDS = [
    {"prompt": 'Say "café", twice;\nplease', "answer": "café café"},
    {"prompt": "Pick", "answer": "b", "choices": ["a", "b"]},
    {"prompt": "Count", "answer": -5, "regex": r"-?\d+"},
    {"prompt": "Fill", "answer": {"n": 1}, "schema": SCHEMA},
]
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)


def as_csv(**dialect):
    file = io.StringIO()
    writer = csv.DictWriter(file, ["prompt", "answer", "choices", "regex", "schema"], **dialect)
    writer.writeheader()
    for record in RECORDS:
        writer.writerow({k: v if isinstance(v, str) else json.dumps(v) for k, v in record.items()})
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="set.jsonl", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_set(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", "\ufeff" + JSONL.replace("\n", "\r\n\r\n")),
        ("a.json", json.dumps(RECORDS, indent=2, ensure_ascii=False)),
        (
            "a.txt",
            JSONL.replace('"prompt"', '"Question"').replace('"answer"', '"idx": 1, "label"'),
        ),
        ("a.csv", as_csv()),
        ("a.csv", as_csv().replace("é", "e\u0301")),
        ("a.csv", "\ufeffsep=;\nMy set;;\n\n" + as_csv(delimiter=";") + ";;;;\n"),
        ("a.tsv", as_csv(delimiter="\t", lineterminator="\r")),
        ("a.csv", as_csv(quoting=csv.QUOTE_ALL).replace("prompt", " Prompt ")),
        ("a.csv", as_csv().replace('"[""a"", ""b""]"', "a | b")),
    ],
)
def test_a_set_is_the_same_however_it_was_saved(read, name, content):
    items = [replace(item, line=0) for item in read(content, name)]
    assert items == [replace(item, line=0) for item in read(JSONL)]
    assert tuple(item.match for item in items) == MATCHES
    assert [item.answers for item in items] == [("café café",), ("b",), ("-5",), ('{"n": 1}',)]
    assert items[0].prompt == RECORDS[0]["prompt"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"prompt": "a", "answer": "b"', "not JSON"),
        ("{'prompt': 'a'}", "not JSON"),
        ('"a"', "must be an object"),
        ('{"text": "a", "question": "b", "answer": "c"}', "`text` or `question` could be"),
        ('{"answer": "b"}', "no `prompt`"),
        ('{"prompt": "a", "answer": NaN}', "no `answer`"),
        ('{"prompt": ["a"], "answer": 1}', "must be text, not a list"),
        ('{"prompt": "a", "answer": 1, "answer": 2}', "`answer` is there twice"),
        ('{"prompt": "a", "answer": "b", "choises": ["b"]}', "Did you mean `choices`"),
        ('{"prompt": "a", "answer": 0, "choices": ["b", "c"]}', "not one of the choices"),
        ('{"prompt": "a", "answer": "b", "choices": "b, c"}', "two choices or more"),
        ('{"prompt": "a", "answer": "b", "choices": ["b", "b"]}', "given twice"),
        ('{"prompt": "a", "regex": "(b"}', "regex cannot be used"),
        (r'{"prompt": "a", "regex": "\bb"}', "backspace"),
        ('{"prompt": "a", "regex": "b", "choices": ["b", "c"]}', "both"),
        ('{"prompt": "a", "answer": "b", "match": "fuzzy"}', "must be one of"),
        ('{"prompt": "a", "schema": {"type": "thing"}}', "schema cannot be used"),
        ('{"prompt": "a", "schema": {"type": "array"}, "answer": 1}', "does not fit its own"),
        (r'{"prompt": "\ud800", "answer": 1}', "surrogate"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_item_is_refused_with_its_line_and_cause(read, line, cause):
    with pytest.raises(RushlightError, match=f"set.jsonl, line 6: .*{cause}"):
        read(f"{JSONL}\n{line}\n{JSONL}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('prompt,answer\n"a\nb",c\nOne, two,three\n', "line 4: it has 3 cells"),
        ('prompt,answer\na,b\n"c,d\ne,f\n', "line 3: a quoted cell"),
        ("Title\nprompt,answer\na,\n", "line 3: it has no `answer`"),
        ("a,b\nc,d\n", "line 1: there is no header"),
        ("prompt,answer\n", "has no items"),
        ("prompt,answer\né,b\n".encode("cp1252"), "Save it as UTF-8"),
        ("prompt,answer\na,b\n".encode("utf-16-le"), "Save it as UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_line_and_cause(read, content, message):
    with pytest.raises(RushlightError, match=message):
        read(content, "set.csv")


def test_labels_become_the_choices_and_a_decimal_comma_a_number(read):
    items = read("text,label\na,Spam\nb,ham\nc,spam\n", "a.csv", match="choice", system="Sort it.")
    assert {(item.choices, item.system) for item in items} == {(("Spam", "ham"), "Sort it.")}
    assert [item.answers for item in items] == [("Spam",), ("ham",), ("Spam",)]
    assert is_right(read("prompt;answer\nHalf?;0,5\n", "a.csv")[0], "0.5")


@pytest.mark.parametrize(
    ("fields", "right", "wrong"),
    [
        ({"answer": "New York"}, ["new  york.", '"New York"', "**New York**."], ["In New York"]),
        ({"answer": 5}, ["5", "5.0", "+5."], ["-5", "\N{MINUS SIGN}5", "0.5", ".5", "55", "05"]),
        ({"answer": [1000, "many"]}, ["1,000", "Many"], ["1.000", "10,00", ""]),
        ({"schema": {"required": ["n"]}, "answer": '{"n": 1}'}, ['{"n":1}'], ['{"n":2}']),
        ({"schema": {"type": "string"}, "answer": "5"}, ['"5"'], ["5"]),
        ({"answer": False}, ["False"], ["0"]),
        ({"regex": r"\bAu\b"}, ["It is Au."], ["Aurum", "au"]),
        ({"match": "regex", "answer": "^a+$"}, ["aa\n"], ["^a+$"]),
        ({"regex": r"= (\S+)", "answer": 4}, ["1 = 1, so x = 4."], ["x = 4, y = 5", "4"]),
        ({"schema": SCHEMA}, ['```json\n{"n": 2}\n```'], ["{}", 'So: {"n": 2}', '{"n": NaN}']),
        ({"schema": SCHEMA, "answer": {"n": 1}}, ['{"n":1.0}'], ['{"n": true}', '{"n": "1"}']),
    ],
)
def test_replies_are_judged_as_values(read, fields, right, wrong):
    [item] = read(json.dumps({"prompt": "?"} | fields))
    assert [reply for reply in right + wrong if is_right(item, reply)] == right


def test_the_built_in_set_has_every_kind_and_accepts_its_own_labels():
    items = builtin_set()
    assert {item.match for item in items} == set(MATCHES)
    assert all(is_right(item, answer) for item in items for answer in item.answers)
    assert not any(is_right(item, "I do not know.") for item in items)
