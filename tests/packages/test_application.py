"""The frozen application, on a system with no Python and no compiler."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import openai
import pytest

from rushlight.children import FROZEN_FLAG
from rushlight.cli.main import commands
from rushlight.media.clips import decode_clip
from tests.support.mcp_servers import write_config
from tests.support.media_files import blotches, encoded, melody, saved
from tests.support.pseudo_terminal import PseudoTerminal, pasted
from tests.support.real_models import cached_checkpoint
from tests.support.tiny import FIXTURES, write_model

pytestmark = pytest.mark.packages

QUESTION = "What is the capital of France?"
SOUNDS = [
    *(("wav", codec) for codec in ("pcm_s16le", "pcm_s24le", "pcm_mulaw", "adpcm_ima_wav")),
    *(("flac", "flac"), ("aiff", "pcm_s16be"), ("mp3", "libmp3lame"), ("adts", "aac")),
    *(("ipod", "aac"), ("ipod", "alac"), ("ogg", "libopus"), ("webm", "libopus")),
]


@pytest.fixture
def with_tiny_models(frozen, tiny_home, home):
    shutil.copytree(tiny_home, home)
    return frozen


def run_as_tool_file(installation, source):
    """A file of tools is the user's Python, run inside the application."""
    (installation.folder / "mine.py").write_text(f"{source}\ndef nothing(): 'Does nothing.'\n")
    installation.run("chat", "-m", "tiny", "--tool", "mine.py", "--max-tokens", "1", "Hi")


def test_the_doctor_is_content_and_every_command_is_there(frozen):
    assert "PROBLEM" not in frozen.run("doctor")
    assert all(f"  {name} " in frozen.run("--help") for name in commands.list_commands(None))


def test_it_installs_a_model_and_chats_in_its_window(frozen, display, tmp_path):
    cached = Path(cached_checkpoint()).parents[1]
    shutil.copytree(cached, tmp_path / "hub" / cached.name)
    frozen.environment |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    frozen.run("models", "pull", "smollm2-135m")
    assert frozen.probabilities_in_window(display, QUESTION, "Rome", "Paris")["Paris"] > 0.8


def test_its_terminal_chat_has_the_editor(application, tiny_home, home):
    shutil.copytree(tiny_home, home)
    command = application / "rushlight", "chat", "-m", "tiny", "--max-tokens", "2"
    with PseudoTerminal(*command) as terminal:
        terminal.wait_for_line()
        terminal.type(pasted("One\r二つ") + "\r")
        terminal.wait_for("tokens/s")
        assert "> One\n  二" in terminal.text


def test_it_builds_a_checkpoint(frozen):
    assert len(frozen.build_and_chat()["tokens"]) == 4


def test_it_reads_every_kind_of_document(frozen):
    frozen.check_documents()


def test_it_transcribes(frozen, whisper_home):
    frozen.check_transcription(whisper_home)


def test_it_typesets_a_formula(with_tiny_models):
    source = r"""
import subprocess, msgspec
from rushlight.children import start_module
with start_module("rushlight.ui.markdown.formulas.child", stdin=subprocess.PIPE) as child:
    outline, errors = child.communicate(msgspec.json.encode([r"\alpha + x", False]))
assert outline.count(b"<path") == 3, errors
"""
    run_as_tool_file(with_tiny_models, source)


def test_its_children_try_a_model_and_sweep_it(frozen, tmp_path, capfd):
    program = write_model(tmp_path / "source", "published-0.10")
    frozen.run("models", "import", program, "--name", "mine")
    frozen.run("sweep", "mine", "--check", "end-ids")
    assert "mine" in next((tmp_path / "sweep-results").glob("*.html")).read_text()
    program.write_bytes(program.read_bytes().replace(b"aten::add\0", b"aten::any\0"))
    with frozen.started("models", "import", program, "--name", "broken") as process:
        assert process.wait() == 1
    assert "crashed the runtime (Aborted" in capfd.readouterr().err


def test_it_serves_a_constrained_reply(with_tiny_models):
    with with_tiny_models.started("serve", "--port", "0") as server:
        client = openai.OpenAI(base_url=server.stdout.readline().strip(), api_key="none")
        reply = client.chat.completions.create(
            model="tiny",
            messages=[{"role": "user", "content": "Hi"}],
            reasoning_effort="none",  # Random weights may reason until the context is full.
            response_format={
                "type": "json_schema",
                "json_schema": {"name": "answer", "schema": {"enum": ["yes", "no"]}},
            },
        )
    assert json.loads(reply.choices[0].message.content) in ("yes", "no")


def test_it_speaks_to_an_mcp_server(with_tiny_models, tmp_path):
    # The system has no Python, so the application itself runs the server.
    peer = (Path(__file__).parents[1] / "support/mcp_peer.py").read_text()
    (tmp_path / "peer.py").write_text(peer)
    program = with_tiny_models.command[-1]
    entry = {"command": str(program), "args": [FROZEN_FLAG, "cProfile", "peer.py"]}
    arguments = ("-m", "tiny", "--max-tokens", "1", "--json", "Hi")
    flags = ("--mcp", write_config(tmp_path, a=entry).name, "--mcp-tool", "echo")
    without, offered = (with_tiny_models.run("chat", *more, *arguments) for more in ((), flags))
    assert len(json.loads(offered)["prompt_tokens"]) > len(json.loads(without)["prompt_tokens"])


def test_it_takes_every_kind_of_picture_and_a_clip(with_tiny_models, tmp_path):
    kinds = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
    files = [saved(blotches(), kind) for kind in kinds]
    files += [(FIXTURES / "media" / "sideways.heic").read_bytes(), encoded(melody())]
    for data in files:
        (tmp_path / "file").write_bytes(data)
        arguments = ("-m", "omni", "--attach", "file", "--max-tokens", "1", "--json", "Hi")
        assert json.loads(with_tiny_models.run("chat", *arguments))["timings"]["encoded_items"] == 1


def test_its_own_ffmpeg_decodes_as_the_full_one_does(with_tiny_models, tmp_path):
    clips = {tmp_path / f"{kind}-{codec}.clip": (kind, codec) for kind, codec in SOUNDS}
    for path, form in clips.items():
        path.write_bytes(encoded([melody(1, 48_000)] * 2, 48_000, *form))
    source = """
import pathlib, av, numpy
from rushlight.media.clips import decode_clip
assert av._core.library_meta["libavcodec"]["license"].startswith("LGPL version 2.1")
for path in pathlib.Path().glob("*.clip"):
    numpy.save(path.stem, decode_clip(path.read_bytes(), path.name))
"""
    run_as_tool_file(with_tiny_models, source)
    for path in clips:
        expected = decode_clip(path.read_bytes(), path.name)
        np.testing.assert_allclose(np.load(path.with_suffix(".npy")), expected, atol=1e-4)


@pytest.mark.parametrize("own_path", [None, "/opt/mine"])
def test_a_tool_has_the_standard_library_and_a_clean_environment(
    with_tiny_models, application, tmp_path, own_path
):
    with_tiny_models.environment |= {"LD_LIBRARY_PATH": own_path} if own_path else {}
    source = """
import bz2, imaplib, os, sqlite3, ssl, statistics, xml.dom.minidom, rushlight.media.devices
os.system("env > environment.txt")
"""
    run_as_tool_file(with_tiny_models, source)
    lines = (tmp_path / "environment.txt").read_text().splitlines()
    inherited = dict(line.split("=", 1) for line in lines if not line.startswith("_PYI_"))
    assert inherited.get("LD_LIBRARY_PATH") == own_path
    assert not [name for name, value in inherited.items() if str(application) in value]


def test_the_notices_cover_what_is_there_and_nothing_is_under_the_gpl(application):
    text = (application / "THIRD-PARTY-NOTICES.txt").read_text()
    for work in ("XNNPACK", "ExecuTorch", "libde265", "OpenBLAS", "libxcb-cursor0", "Crate serde "):
        assert work in text
    for work in ("\nflatbuffers ", "\nthreadpoolctl ", "convert/pte/_xnnpack.py"):
        assert work in text
    for work in ("\nmcp ", "\npydantic ", "\ncryptography ", "The OpenSSL Project Authors"):
        assert work in text
    for work in ("\npypdfium2 ", "The PDFium Authors", "FreeType", "\nlxml ", "GNU libiconv"):
        assert work in text
    for work in ("\nprompt_toolkit ", "\nwcwidth "):
        assert work in text
    for work in ("\nziamath ", "\nziafont ", "\nlatex2mathml ", "STIX Two Math"):
        assert work in text
    for licence in ("LGPL-3.0-only", "MPL-2.0", "Unicode-3.0", "OFL-1.1", "LPPL-1.3c"):
        assert f"\n[{licence}]\n===" in text
    libraries = " ".join(path.name for path in application.rglob("lib*.so*"))
    assert not [name for name in ("x264", "x265", "readline", "gdbm") if name in libraries]


def test_the_installer_adds_a_menu_entry_and_takes_it_away(application, tmp_path):
    user = tmp_path / 'a "$user'
    environment = {"HOME": str(user), "PATH": os.defpath}
    installed = user / ".local" / "lib" / "rushlight"
    for installer in (application / "install.sh", installed / "install.sh"):
        subprocess.run([installer], env=environment, check=True)
    entry = user / ".local" / "share" / "applications" / "rushlight.desktop"
    assert subprocess.check_output(["desktop-file-validate", entry]) == b""
    assert b"rushlight " in subprocess.check_output([user / ".local/bin/rushlight", "--version"])
    subprocess.run([installed / "install.sh", "--uninstall"], env=environment, check=True)
    assert all(path.is_dir() for path in user.rglob("*"))
