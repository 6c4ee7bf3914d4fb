"""The pages that guide a reader through the code name files that exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_each_file_that_a_guide_names_exists(page):
    named = re.findall(r"`([\w/]+/\w+\.(?:py|md|yaml))`", (ROOT / page).read_text())
    assert named
    bases = ROOT, ROOT / "multikueue"
    assert [name for name in named if not any((base / name).exists() for base in bases)] == []
