"""The manual's links and commands, and its generated page."""

import re
import runpy
import shlex

import pytest

from jaxvrd.cli import COMMANDS, main
from tests.helpers import ROOT

PAGES = [page for pattern in ("*.md", "docs/*.md", "jaxvrd/**/*.md", "tests/**/*.md") for page in ROOT.glob(pattern)]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings. A repeated one gets a number."""
    names = [
        re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
        for heading in re.findall(r"(?m)^#+ (.*)", prose(page))
    ]
    return {f"{name}-{names[:row].count(name)}" if name in names[:row] else name for row, name in enumerate(names)}


def broken_links(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def test_every_link_and_anchor_resolves():
    assert len(PAGES) > 15
    assert [(page.name, link) for page in PAGES for link in broken_links(page)] == []


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# 1. `A.b`\n```\n# code\n```\n[a](#1-ab) [b](page.md#code) [`c`](gone.md) [d](https://a.example)")
    assert list(broken_links(page)) == ["page.md#code", "gone.md"]


def test_every_page_is_listed_and_every_page_that_the_source_names_exists():
    pages = {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}
    files = [file for folder in ("jaxvrd", "configs", "benchmarks") for file in (ROOT / folder).rglob("*.py")]
    named = {page for file in files for page in re.findall(r"docs/\w+\.md", file.read_text("utf-8"))}
    assert named and named <= pages <= set(re.findall(r"docs/\w+\.md", prose(ROOT / "README.md")))


@pytest.mark.parametrize("page", ["README.md", "docs/media.md", "docs/training.md", "docs/studies.md"])
def test_the_commands_of_a_walk_through_parse(page, monkeypatch):
    for command in COMMANDS:
        monkeypatch.setattr(f"jaxvrd.cli.{command}.run", lambda options: 0)
    blocks = "".join(re.findall(r"```(?:sh|console)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL))
    commands = re.findall(r"(?m)^(?:\$ )?jaxvrd ([^|#\n]*)", blocks)
    assert commands and [main(shlex.split(command)) for command in commands] == [0] * len(commands)


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts/build_api.py"))
    current = script["render"]() == script["PAGE"].read_text("utf-8")
    assert current, "Run python scripts/build_api.py"
