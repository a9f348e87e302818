import hashlib
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from rushlight.errors import RushlightError
from rushlight.media.attach import attach_bytes, attach_file
from rushlight.media.attachment import MAX_FILE_BYTES, MAX_TEXT_BYTES
from tests.support.media_files import picture

TEXT = "BMW, 3 €\nżółć\n"


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_is_the_same_however_it_was_saved(start, newline):
    item = attach_bytes((start + TEXT.replace("\n", newline)).encode(), "cars.png")
    assert (item.kind, item.text()) == ("text", TEXT)


def test_a_fence_in_a_file_does_not_end_the_quotation():
    quoted = attach_bytes(b"```\ncode\n```\n", "a.md").quoted()
    assert quoted == "a.md:\n````\n```\ncode\n```\n````\n\n"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \n", "is empty"),
        (b"x" * (MAX_TEXT_BYTES + 1), "limit for a text file is 1 MB"),
        ((TEXT * 500).encode("utf-16"), "UTF-8 text"),
        (TEXT.encode("utf-16-le"), "UTF-8 text"),
        ("café".encode("cp1252"), "UTF-8 text"),
        (np.random.RandomState(0).bytes(100_000), "not a picture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_used_is_refused_by_name(data, cause):
    with pytest.raises(RushlightError, match=f"^notes .*{cause}"):
        attach_bytes(data, "notes")


def test_files_that_cannot_be_read(tmp_path):
    with pytest.raises(RushlightError, match=r"Cannot read gone\.png"):
        attach_file(tmp_path / "gone.png")
    with pytest.raises(RushlightError, match=f"Cannot read {tmp_path.name}"):
        attach_file(tmp_path)
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(RushlightError, match="huge is too large: the limit for a file is 400 MB"):
        attach_file(tmp_path / "huge")


def test_an_attachment_outlives_its_file_and_checks_its_copy(tmp_path):
    data, path = picture().read(), tmp_path / "a.png"
    path.write_bytes(data)
    item = attach_file(path)
    kept = replace(item, source=path)
    assert (kept, kept.read(), kept.digest) == (item, data, hashlib.sha256(data).hexdigest())
    path.write_bytes(b"something else")
    assert item.read() == data
    with pytest.raises(RushlightError, match=r"copy of a\.png is damaged"):
        kept.read()


def test_a_chat_without_media_loads_no_decoder():
    code = "import sys, rushlight.cli.chat, rushlight.chat.session; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "rushlight.media.attachment" in loaded.split()
    assert not {"PIL", "av", "pi_heif", "miniaudio"} & set(loaded.split())
