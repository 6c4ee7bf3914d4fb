"""The manual's links lead somewhere, its commands exist, and it lists every page and setting."""

import re
from pathlib import Path

import msgspec
import pytest

from multikueue.agent.settings import Settings
from multikueue.cli.commands import root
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


def commands_in(page):
    """The words after `multikueue`, where that starts a line or a span of code."""
    text = page.read_text().replace("\\\n", "")
    spans = re.findall(r"`multikueue ([^`]*)`", prose_of(page))
    code = "".join(re.findall(r"^ *```sh\n(.*?)```", text, re.MULTILINE | re.DOTALL))
    lines = re.findall(r"^ *multikueue ([^|#\n]*)", code, re.MULTILINE)
    return [each.split() for each in (*spans, *lines)]


def unknown_among(words, command=root):
    if words and re.match("[a-z]", words[0]) and hasattr(command, "commands"):
        inner = command.commands.get(words[0])
        return unknown_among(words[1:], inner) if inner else words[:1]
    known = {"--help", *(name for each in command.params for name in each.opts)}
    return [word for word in words if re.fullmatch(r"-\w|--[\w-]+", word) and word not in known]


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


def test_each_command_and_flag_exists():
    commands = [words for page in PAGES for words in commands_in(page)]
    assert commands
    assert [" ".join(words) for words in commands if unknown_among(words)] == []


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
