"""The manual's tables against the declarations that they describe."""

import os
import re
import tomllib
from unittest.mock import patch

import pytest
import typer
from pydantic import BaseModel

from evomesh.batch.ids import MOST_LISTED
from evomesh.batch.results_file import SEPARATORS
from evomesh.bus import subjects
from evomesh.config.settings import Settings
from evomesh.job import JobDefinition
from evomesh_cli.main import app
from tests.support.manual import PAGES, ROOT, commands, snippets


def test_every_queue_is_documented():
    page = (ROOT / "docs/architecture.md").read_text()
    assert [queue.pattern for queue in subjects.QUEUES if f"`{queue.pattern}`" not in page] == []


def test_every_setting_is_documented():
    named = set(
        re.findall(r"\w+", " ".join(re.findall("`(.+?)`", (ROOT / "docs/settings.md").read_text())))
    )
    sections = [value for _, value in Settings() if isinstance(value, BaseModel)]
    names = {name for part in (Settings(), *sections) for name in part.model_dump(by_alias=True)}
    assert names - named == set()


@pytest.mark.parametrize("name", ["run", "retry", "feedback", "forget"])
def test_every_option_is_documented(name):
    page = (ROOT / "docs/commands.md").read_text()
    told = page if name == "run" else " ".join(re.findall(rf"^\| `{name} .*", page, re.M))
    options = {o for one in typer.main.get_command(app).commands[name].params for o in one.opts}
    assert {o for o in options if o.startswith("--")} <= {
        "--json",
        "--tenant",
        *re.findall(r"--[\w-]+", told),
    }


def test_manual_names_every_command_and_no_other():
    known = set(typer.main.get_command(app).commands)
    listed = re.findall(r"`([a-z]+)", (ROOT / "docs/commands.md").read_text())
    named = re.findall(r"`evomesh ([a-z]+)", "".join(page.read_text() for page in PAGES))
    assert (known - set(listed), set(named) - known) == (set(), set())


def test_help_states_the_limits_and_formats_that_hold():
    known = typer.main.get_command(app).commands
    told = {(name, one.name): one.help for name in ("run", "retry") for one in known[name].params}
    assert f"{MOST_LISTED:,}" in told["retry", "everything"]
    assert all(suffix in told["run", "out"] for suffix in SEPARATORS)


def anchors(page):
    """Those of its headings, as GitHub spells them."""
    prose = re.sub(r"```.*?```", "", page.read_text(errors="replace"), flags=re.S)
    headings = re.findall("^#+ (.+)", prose, re.M)
    return {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert anchor in {"", *anchors(page.parent / (target or page.name))}, (target, anchor)


def test_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("arguments", commands(), ids=" ".join)
def test_command_in_a_snippet_has_only_options_that_exist(arguments):
    command, words = typer.main.get_command(app), list(arguments)
    while words and words[0] in getattr(command, "commands", ()):
        command = command.commands[words.pop(0)]
    assert words != arguments
    with patch.dict(os.environ):  # `--tenant` sets a variable
        command.make_context("evomesh", words)


def test_settings_in_a_snippet_are_valid(tmp_path):
    (authority := tmp_path / "ca.pem").touch()
    for snippet in snippets("toml"):
        settings = tomllib.loads(snippet.replace("/etc/ssl/pool-ca.pem", str(authority)))
        if snippet.startswith("# jobs.toml"):
            assert all(map(JobDefinition.model_validate, settings.values()))
        else:
            assert "project" in settings or Settings(**settings) != Settings()
