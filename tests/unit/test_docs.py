"""The manual's tables against the declarations that they describe."""

import re
import tomllib

import pytest
import typer
from pydantic import BaseModel

from evomesh.bus import subjects
from evomesh.config.settings import Settings
from evomesh_cli.commands.retry import MOST_AT_ONCE
from evomesh_cli.main import app
from evomesh_cli.output.results_file import SEPARATORS
from tests.support.manual import ROOT, commands, snippets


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


def test_help_states_the_limits_and_formats_that_hold():
    known = typer.main.get_command(app).commands
    told = {(name, one.name): one.help for name in ("run", "retry") for one in known[name].params}
    assert f"{MOST_AT_ONCE:,}" in told["retry", "everything"]
    assert all(suffix in told["run", "out"] for suffix in SEPARATORS)


def test_links_between_pages_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            headings = re.findall(
                "^#+ (.+)", (page.parent / (target or page.name)).read_text(errors="replace"), re.M
            )
            assert anchor in ("", *(h.lower().replace(" ", "-") for h in headings)), (page, anchor)


@pytest.mark.parametrize("arguments", commands(), ids=" ".join)
def test_command_in_a_snippet_has_only_options_that_exist(arguments):
    command, words = typer.main.get_command(app), list(arguments)
    while words and words[0] in getattr(command, "commands", ()):
        command = command.commands[words.pop(0)]
    assert words != arguments
    command.make_context("evomesh", words)


def test_settings_in_a_snippet_are_valid(tmp_path):
    (authority := tmp_path / "ca.pem").touch()
    for snippet in snippets("toml"):
        settings = tomllib.loads(snippet.replace("/etc/ssl/pool-ca.pem", str(authority)))
        assert "project" in settings or Settings(**settings) != Settings()
