import pytest
from typer.testing import CliRunner

from evomesh_cli.commands.cases import cases_app
from evomesh_cli.commands.lessons import lessons_app


@pytest.mark.parametrize("app", [cases_app, lessons_app])
@pytest.mark.parametrize("option", [("--niche", "x"), ("--json",)])
def test_option_before_the_subcommand_is_refused_and_not_ignored(app, option):
    done = CliRunner().invoke(app, [*option, "search", "word"])
    assert (done.exit_code, "put the options after" in done.output) == (2, True)
