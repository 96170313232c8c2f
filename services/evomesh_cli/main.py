"""Declares the `evomesh` command, its subcommands and their options."""

import gc
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from evomesh_cli.arguments.cases import cases_app, labels_app, learn_app
from evomesh_cli.arguments.compare import compare_app
from evomesh_cli.arguments.control import control_app
from evomesh_cli.arguments.lessons import lessons_app
from evomesh_cli.arguments.options import (
    AgentId,
    AsJson,
    ExactId,
    Tenant,
    by_tenant,
    layout_options,
    task_options,
    with_options,
)
from evomesh_cli.arguments.tokens import token_app

if TYPE_CHECKING:
    from evomesh_cli.inputs.layout import Layout

app = typer.Typer(
    help="A pool of LLM agents on a message bus whose permissions are the agents' graph.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

app.add_typer(learn_app)
app.add_typer(cases_app, name="cases")
app.add_typer(labels_app, name="labels")
app.add_typer(compare_app)
app.add_typer(control_app)
app.add_typer(lessons_app, name="lessons")
app.add_typer(token_app, name="token")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"evomesh {version('evomesh')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    tenant: Tenant = None,
) -> None:
    pass


@app.command()
def up(
    port: Annotated[int | None, Option(min=1, max=65535, help="The gateway's port (8420).")] = None,
) -> None:
    """Run everything in the foreground, until Ctrl-C."""
    from evomesh_cli.commands import up

    up.up(port)


@app.command()
def serve(
    service: Annotated[str, Argument(help="A service, dashboard, init, model or warden.")],
) -> None:
    """Run one service, as compose does."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's matrices are small here
    from evomesh_cli.commands import serve

    serve.serve(service)


@app.command()
@by_tenant
@with_options(defaults=task_options, layout=layout_options)
def run(
    file: Annotated[Path, Argument(help="Tasks, as JSONL, JSON, CSV, Excel or Parquet.")],
    out: Annotated[
        Path | None, Option(help="For the results: a .jsonl, .csv or .tsv; else standard output.")
    ] = None,
    concurrency: Annotated[
        int | None,
        Option(
            min=1,
            max=1000,
            help="Tasks in flight. With 1, each is learned from in full before the next.",
        ),
    ] = None,
    *,
    defaults: dict[str, object],
    layout: "Layout",
    fresh: Annotated[bool, Option("--fresh", help="Do not go on with an unfinished run.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Answer a file of tasks. Options fill in what a row leaves out."""
    from evomesh_cli.commands import run

    run.run(file, defaults, layout, out, concurrency, fresh=fresh, as_json=as_json)


@app.command()
@by_tenant
def retry(
    task_ids: Annotated[list[str] | None, Argument(metavar="[ID]...")] = None,
    everything: Annotated[bool, Option("--all", help="The latest 10,000 failed tasks.")] = False,
    exact: ExactId = False,
    as_json: AsJson = False,
) -> None:
    """Run failed tasks again, and wait for their results."""
    from evomesh_cli.commands import retry

    retry.retry(task_ids or (), everything, exact, as_json)


@app.command()
@by_tenant
def review(
    niche: Annotated[str | None, Option(help="Only this niche's.")] = None,
    limit: Annotated[int, Option(min=1, max=100, help="The most to list.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the answers that are doubtful or drawn for an audit, the most useful first."""
    from evomesh_cli.commands import review

    review.review(niche, limit, as_json)


@app.command()
@by_tenant
@with_options(fields=task_options)
def ask(
    text: Annotated[str, Argument(help="The prompt.")],
    reference: Annotated[str | None, Option(help="The right answer, to grade against.")] = None,
    *,
    fields: dict[str, object],
    as_json: AsJson = False,
) -> None:
    """Answer one task."""
    from evomesh_cli.commands import run

    run.ask({"prompt": text, "reference": reference, **fields}, as_json)


@app.command()
@by_tenant
def status(as_json: AsJson = False) -> None:
    """Show the addresses, the backlog and each service's health."""
    from evomesh_cli.commands import up

    up.status(as_json)


@app.command()
@by_tenant
def watch(
    service: Annotated[str | None, Argument(help="With none, the pool's events.")] = None,
    as_json: AsJson = False,
) -> None:
    """Follow one service's log, until Ctrl-C."""
    from evomesh_cli.commands import watch

    watch.watch(service, as_json)


@app.command()
def dashboard(as_json: AsJson = False) -> None:
    """Print the link that signs in to the dashboard."""
    from evomesh_cli.commands import up

    up.dashboard(as_json)


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Say what is wrong with the set-up, and what to do."""
    from evomesh_cli.commands import doctor

    doctor.doctor(as_json)


@app.command()
@by_tenant
def show(
    task_id: Annotated[str, Argument(metavar="ID")], exact: ExactId = False, as_json: AsJson = False
) -> None:
    """Show a task's result and its team's whole conversation."""
    from evomesh_cli.commands import show

    show.show(task_id, exact, as_json)


@app.command()
@by_tenant
def agents(as_json: AsJson = False) -> None:
    """List the agents, with each one's model, state, best niche and lineage."""
    from evomesh_cli.commands import show

    show.agents(as_json)


@app.command()
def topology(
    everything: Annotated[bool, Option("--all", help="The whole history, leases too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the latest decisions, and the edges that the broker enforces."""
    from evomesh_cli.commands import graph

    graph.topology(everything, as_json)


@app.command()
def why(agent: AgentId, as_json: AsJson = False) -> None:
    """Say why an agent was cut off, with the evidence."""
    from evomesh_cli.commands import graph

    graph.why(agent, as_json)


@app.command()
def drill(
    agent: Annotated[str | None, Argument(help="By default, the least used one.")] = None,
    fault: Annotated[str, Option(help="errors, hangs, malformed or wrong.")] = "errors",
    as_json: AsJson = False,
) -> None:
    """Make one agent faulty for a while, and watch the pool cut it off and take it back."""
    from evomesh_cli.commands import drill

    drill.drill(agent, fault, as_json)


@app.command()
def isolate(
    agent: AgentId,
    now: Annotated[bool, Option("--now", help="Also cut the edges of running tasks.")] = False,
    as_json: AsJson = False,
) -> None:
    """Give an agent no new work, and revoke its outbound edges."""
    from evomesh_cli.commands import graph

    graph.isolate(agent, now, as_json)


@app.command()
def restore(agent: AgentId, as_json: AsJson = False) -> None:
    """Let an isolated agent work again."""
    from evomesh_cli.commands import graph

    graph.restore(agent, as_json)


@app.command()
def key(
    name: Annotated[str, Argument(help="client, observer, or an agent's id.")],
    as_json: AsJson = False,
) -> None:
    """Print an identity's nkey seed, to connect to the bus with."""
    from evomesh_cli.commands import graph

    graph.key(name, as_json)


@app.command()
@by_tenant
def export(
    file: Annotated[Path, Argument(help="Where to write it; - for standard output.")],
) -> None:
    """Write all that the pool has learned to a file."""
    from evomesh_cli.commands import lessons

    lessons.export(file)


@app.command("import")
@by_tenant
def import_(file: Annotated[Path, Argument(help="An export; - for standard input.")]) -> None:
    """Load an export into a pool that has learned nothing yet."""
    from evomesh_cli.commands import lessons

    lessons.import_(file)


@app.command()
def backup(
    file: Annotated[Path, Argument(help="The backup; - for standard output or input.")],
    restore: Annotated[bool, Option("--restore", help="Load it into an empty pool.")] = False,
) -> None:
    """Copy the whole pool to a file while it runs, or restore it from one."""
    from evomesh_cli.commands import backup

    (backup.restore if restore else backup.back_up)(file)


def main() -> None:
    # Imports and messages make many objects but few cycles, which the default looks for too often.
    gc.set_threshold(50_000)
    try:
        app(prog_name="evomesh")
    except Exception as error:
        from evomesh.errors import Unavailable, UserError

        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if not isinstance(error, UserError | Unavailable):
            raise
        from evomesh_cli.output.terminal import plain

        sys.exit(plain(str(error)))
