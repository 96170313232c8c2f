"""Carries out `jobs`."""

import asyncio
import contextlib
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from evomesh.api.cases import CaseFilter
from evomesh.api.lessons import Tuning
from evomesh.api.reports import Period
from evomesh.client import Client
from evomesh.errors import NotFound, UserError
from evomesh.job import Job
from evomesh.local_files.atomic import write_atomically
from evomesh.text import clipped
from evomesh.validation import validated
from evomesh_cli.inputs.jobs import as_toml, read_jobs
from evomesh_cli.options import AsJson, by_tenant, refuse_early_options
from evomesh_cli.output.job_report import print_report
from evomesh_cli.output.progress import progress_bar
from evomesh_cli.output.terminal import print_json, print_outcome, print_table, say
from evomesh_launcher.attach import consult, reach_pool, settings_of_existing_pool
from evomesh_launcher.interrupts import run_until_stopped

jobs_app = typer.Typer()


@jobs_app.callback(invoke_without_command=True)
@by_tenant
def jobs(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is not None:
        refuse_early_options(context)
        return
    found = consult(Client.named_jobs)
    if as_json:
        print_json(found)
    elif found:
        print_table(("job", "version", "niche", "answer", "instruction"), list(map(_row, found)))
    else:
        say("No job has a name yet; `evomesh jobs apply FILE` gives them.")


@jobs_app.command()
@by_tenant
def apply(
    file: Annotated[Path, Argument(help="A TOML file, with a table for each job.")],
    as_json: AsJson = False,
) -> None:
    """Make or change the file's jobs. Jobs that it leaves out stay as they are."""
    definitions = read_jobs(file)

    async def store(client: Client) -> tuple[list[Job], list[str]]:
        before = {job.name: job.version for job in await client.named_jobs()}
        applied = [await client.apply_job(name, one) for name, one in definitions.items()]
        return applied, [await _news(client, job, before.get(job.name)) for job in applied]

    applied, news = consult(store, new_home=True)
    print_outcome(applied, as_json, "\n".join(news))


@jobs_app.command()
@by_tenant
def export(
    file: Annotated[Path, Argument(help="A .toml; by default, standard output.")] = Path("-"),
) -> None:
    """Write each job's latest version, as a file that apply reads."""
    if not (found := consult(Client.named_jobs)):
        raise UserError("No job has a name yet, so nothing was written.")
    if str(file) == "-":
        print(as_toml(found), end="")
        return
    try:
        write_atomically(file, as_toml(found))
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}.") from error
    say(f"Jobs written: {len(found):,}.")


@jobs_app.command()
@by_tenant
def report(
    name: Annotated[str, Argument(help="A named job.")],
    since: Annotated[str | None, Option(help="A date or time; UTC unless it has a zone.")] = None,
    until: Annotated[str | None, Option(help="Likewise. It is itself left out.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a job's volume, the share trusted, its errors, its cost and each model's part."""
    period = validated(Period, {"since": since, "until": until})
    found = consult(lambda client: client.job_report(name, period))
    (print_json if as_json else print_report)(found)


@jobs_app.command()
@by_tenant
def tune(
    name: Annotated[str, Argument(help="A named job that has examples.")],
    tokens: Annotated[int, Option(min=1, help="The most to spend.")] = 50_000,
    as_json: AsJson = False,
) -> None:
    """Dream programs and a playbook from a job's examples, and keep those that pass."""

    async def follow() -> Tuning:
        async with reach_pool(settings_of_existing_pool()) as client:
            work = asyncio.create_task(client.tune(name, tokens))
            with progress_bar(tokens) as show:
                while not (await asyncio.wait([work], timeout=1))[0]:
                    with contextlib.suppress(NotFound):
                        progress = await client.tuning(name)
                        show(progress.tokens, str(progress))
            return work.result()

    done = run_until_stopped(follow())
    print_outcome(done, as_json, " ".join(filter(None, (f"Tuned {name}: {done}.", done.stopped))))


async def _news(client: Client, job: Job, before: int | None) -> str:
    if before is not None:
        change = "is unchanged, at" if job.version == before else "now has"
        return f"{job.name} {change} version {job.version}."
    adopted = (await client.cases(CaseFilter(job=job.name, limit=1))).total
    return f"{job.name} is new. Cases adopted: {adopted:,}."


def _row(job: Job) -> tuple[str, ...]:
    answer = "a schema" if job.json_schema else job.grader or "text"
    answer = f"{len(job.choices):,} choices" if job.choices else answer
    instruction = clipped(" ".join((job.instruction or "").split()), 70)
    return job.name, str(job.version), job.niche_in_use or "any", answer, instruction
