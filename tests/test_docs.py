import re
from pathlib import Path

import pytest

from docs import generate

ROOT = Path(__file__).parents[1]


def test_the_command_reference_is_current():
    assert generate.PAGE.read_text("utf-8") == generate.page(), "Run `make format`."


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
