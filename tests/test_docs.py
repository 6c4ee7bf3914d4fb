"""The manual's links lead somewhere, and it lists every page and every setting."""

import re
from pathlib import Path

import msgspec
import pytest

from multikueue.agent.settings import Settings
from multikueue.dispatch.policy import ClusterSettings
from multikueue.hub.settings import HubSettings

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL]
SOURCES = "multikueue", "benchmarks", "configs", "deploy", "tests"
TEXT = {".py", ".yaml", ".txt", ".tpl", ".js", ".html"}


def prose_of(page):
    return re.sub(r"^ *```.*?```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links_in(page):
    return [link for link in re.findall(r"\]\(([^)]+)\)", prose_of(page)) if "://" not in link]


def anchors_in(page):
    """As GitHub spells them."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_in(target))


def keys_of(info):
    """At any depth of a settings type."""
    for field in getattr(info, "fields", ()):
        yield field.encode_name
        yield from keys_of(field.type)
    inner = (getattr(info, name, None) for name in ("item_type", "value_type", "type"))
    for each in (*getattr(info, "types", ()), *filter(None, inner)):
        yield from keys_of(each)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in links_in(page) if not leads_somewhere(link, page)] == []


def test_each_page_that_the_source_names_exists():
    files = [file for name in SOURCES for file in (ROOT / name).rglob("*") if file.suffix in TEXT]
    named = {
        (link, str(file.relative_to(ROOT)))
        for file in files
        for link in re.findall(r"(?<![\w/])docs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text())
    }
    assert named
    assert {each for each in named if not leads_somewhere(each[0], ROOT / "README.md")} == set()


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links_in(ROOT / "README.md")}
    assert set(MANUAL) - linked == set()


@pytest.mark.parametrize("settings", [HubSettings, Settings, ClusterSettings])
def test_the_manual_names_every_setting(settings):
    text = "".join(page.read_text() for page in MANUAL)
    keys = set(keys_of(msgspec.inspect.type_info(settings)))
    assert keys
    assert {key for key in keys if not re.search(rf"[`.]{key}[`.\[]|\b{key}:", text)} == set()
