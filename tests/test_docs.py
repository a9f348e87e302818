import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_command_reference_is_current():
    # In a process of its own: click keeps the help flags of a command that another test has run.
    script = "from docs.generate import page; print(page(), end='')"
    command = [sys.executable, "-X", "utf8", "-c", script]
    fresh = subprocess.check_output(command, cwd=ROOT, encoding="utf-8")
    assert (ROOT / "docs/commands.md").read_text("utf-8") == fresh, "Run `make format`."


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
