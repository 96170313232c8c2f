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
from evomesh.api.versions import TRIAL_CASES, JobTrial
from evomesh.client import Client
from evomesh.errors import NotFound, UserError
from evomesh.job import Job
from evomesh.validation import validated
from evomesh_cli.inputs.jobs import as_toml, read_jobs, tell_of_similar
from evomesh_cli.options import AsJson, by_tenant, refuse_early_options
from evomesh_cli.output.job_report import print_report
from evomesh_cli.output.job_trial import print_trial
from evomesh_cli.output.progress import progress_bar
from evomesh_cli.output.terminal import one_line, print_json, print_outcome, print_table, say
from evomesh_cli.output.whole_files import write_whole
from evomesh_launcher.attach import consult, reach_pool, settings_of_existing_pool
from evomesh_launcher.interrupts import run_until_stopped

jobs_app = typer.Typer()
JobFile = Annotated[Path, Argument(help="A TOML file, with a table for each job.")]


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
    file: JobFile,
    inherit: Annotated[
        str, Option(help="The digest of a job without a name, whose evidence the file's job takes.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Make or change the file's jobs. Jobs that it leaves out stay as they are."""
    definitions = read_jobs(file)
    if inherit and len(definitions) > 1:
        raise UserError("--inherit needs a file with only one job.")

    async def store(client: Client) -> tuple[list[Job], list[str]]:
        before = {job.name: job.version for job in await client.named_jobs()}
        applied = [await client.apply_job(name, one, inherit) for name, one in definitions.items()]
        for job in (job for job in applied if job.name not in before):
            await tell_of_similar(client, job.definition)
        return applied, [await _news(client, job, before.get(job.name)) for job in applied]

    applied, news = consult(store, new_home=True)
    print_outcome(applied, as_json, "\n".join(news))


@jobs_app.command("try")
@by_tenant
def try_(
    file: JobFile,
    model: Annotated[str | None, Option(help="Try this one of the [[models]] too.")] = None,
    cases: Annotated[int, Option(min=1, max=2000, help="How many to ask.")] = TRIAL_CASES,
    as_json: AsJson = False,
) -> None:
    """Say what the file's versions would do on their jobs' graded cases. It changes nothing."""
    definitions = read_jobs(file)

    async def ask() -> list[JobTrial]:
        async with reach_pool(settings_of_existing_pool()) as client:
            now = {job.name: job.definition for job in await client.named_jobs()}
            names = [n for n, one in definitions.items() if n in now and (model or now[n] != one)]
            if not names:
                raise UserError(f"{file} changes no known job, so there is nothing to try.")
            return [await client.try_job(name, definitions[name], model, cases) for name in names]

    trials = run_until_stopped(ask())
    if as_json:
        print_json(trials)
    else:
        for trial in trials:
            print_trial(trial)


@jobs_app.command()
@by_tenant
def rollback(
    name: Annotated[str, Argument(metavar="JOB")],
    version: Annotated[
        int | None, Argument(min=1, help="By default, the one before the latest.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Return a job to an earlier version's definition, with the evidence that it had."""
    job = consult(lambda client: client.roll_back_job(name, version))
    news = f"{job.name} has the earlier definition again, as version {job.version}."
    print_outcome(job, as_json, f"{news} `evomesh jobs export` gives your file that too.")


@jobs_app.command()
@by_tenant
def export(
    file: Annotated[Path, Argument(help="A .toml; by default, standard output.")] = Path("-"),
) -> None:
    """Write each job's latest version, as a file that apply reads."""
    if not (found := consult(Client.named_jobs)):
        raise UserError("No job has a name yet, so nothing was written.")
    write_whole(file, as_toml(found).encode(), f"Jobs written: {len(found):,}.")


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
        checks = " The pool will check which of its cases still hold." if job.checking else ""
        return f"{job.name} {change} version {job.version}.{checks}"
    adopted = (await client.cases(CaseFilter(job=job.name, limit=1))).total
    return f"{job.name} is new. Cases adopted: {adopted:,}."


def _row(job: Job) -> tuple[str, ...]:
    answer = "a schema" if job.json_schema else job.grader or "text"
    answer = f"{len(job.choices):,} choices" if job.choices else answer
    return job.name, str(job.version), job.niche_in_use or "any", answer, one_line(job.instruction)
