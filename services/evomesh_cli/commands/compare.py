"""Carries out `compare` and `reproduce`."""

import contextlib
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer
from filelock import FileLock, Timeout
from typer import Argument, Option

from evomesh.config.settings import load_settings
from evomesh.errors import UserError
from evomesh.inputs.layout import Layout
from evomesh.inputs.reading import read_tasks
from evomesh.local_files.atomic import write_atomically
from evomesh_cli.inputs.jobs import known_jobs
from evomesh_cli.options import AsJson, layout_options, task_options, with_options
from evomesh_cli.output.terminal import aside, print_json, say
from evomesh_compare.estimate import estimate_tokens
from evomesh_compare.findings.figures import Comparison, compare_runs
from evomesh_compare.findings.report import render_report
from evomesh_compare.findings.table import KEY, as_text, main_table, niche_table
from evomesh_compare.plan import ComparisonPlan, Design, listed, make_plan
from evomesh_compare.running import carry_out
from evomesh_compare.streams import read_stream
from evomesh_launcher.interrupts import run_until_stopped

Arms = Annotated[str | None, Option(help="The arms, with commas, in place of the usual ones.")]
Also = Annotated[str, Option(help="More arms, such as random-examples, ablations or graphs.")]
Seeds = Annotated[str, Option(help="Such as 0,1,2. Each but 0 shuffles the tasks.")]
Limit = Annotated[int | None, Option(min=1, help="Only this many tasks of each order.")]
InFlight = Annotated[int | None, Option(min=1, max=1000, help="Tasks in flight.")]
Folder = Annotated[Path | None, Option(help="The folder for the report, and to resume from.")]
Estimate = Annotated[bool, Option("--estimate", help="Only estimate the cost.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask before spending.")]
Keep = Annotated[bool, Option("--keep", help="Keep each run's home, to look inside it.")]


@dataclass(frozen=True)
class Flags:
    only_estimate: bool
    confirmed: bool
    keep_homes: bool
    as_json: bool


@with_options(defaults=task_options, layout=layout_options)
def compare(
    file: Annotated[Path, Argument(help="Tasks with references or tests, as for run.")],
    out: Folder = None,
    arms: Arms = None,
    also: Also = "",
    seeds: Seeds = "0",
    limit: Limit = None,
    frozen: Annotated[Path | None, Option(help="An export, to try with learning stopped.")] = None,
    candidate: Annotated[str | None, Option(help="A model to try the frozen pool on.")] = None,
    concurrency: InFlight = None,
    *,
    defaults: dict[str, object],
    layout: Layout,
    estimate: Estimate = False,
    yes: Yes = False,
    keep: Keep = False,
    as_json: AsJson = False,
) -> None:
    design = Design(arms, also, seeds, limit, concurrency, frozen, candidate)
    flags = Flags(estimate, yes, keep, as_json)
    settings, folder = load_settings(), out or Path(f"{file.stem}-comparison")
    rows = read_tasks(file, defaults, layout, settings.graders, known_jobs)
    # The arms' pools are new, so they get the job spelt out, and its thrift as a setting.
    thrifts = {row.job and row.job.thrift for row in rows}
    if len(thrifts) == 1 and None not in thrifts:
        settings = settings.model_copy(update={"thrift": thrifts.pop()})
    _work_through([make_plan(file.name, rows, design, settings, folder)], flags)


def reproduce(
    folder: Annotated[Path, Argument(help="Holds the data sets' files.")],
    streams: Annotated[
        str, Option(help="The streams of tasks to run, with commas.")
    ] = "math,code,aflow",
    out: Folder = None,
    arms: Arms = None,
    also: Also = "",
    seeds: Seeds = "0",
    limit: Limit = None,
    concurrency: InFlight = 1,
    estimate: Estimate = False,
    yes: Yes = False,
    keep: Keep = False,
    as_json: AsJson = False,
) -> None:
    design = Design(arms or "published", also, seeds, limit, concurrency)
    flags = Flags(estimate, yes, keep, as_json)
    settings, target, plans = load_settings(), out or Path("reproduction"), []
    for name in listed(streams):
        file = target / name / "tasks.jsonl"
        tasks = "".join(json.dumps(task) + "\n" for task in read_stream(name, folder))
        with _sole_use_of(file.parent):
            write_atomically(file, tasks)
        plans.append(make_plan(name, read_tasks(file, {}), design, settings, file.parent))
    _work_through(plans, flags)


def _work_through(plans: Sequence[ComparisonPlan], flags: Flags) -> None:
    estimates = {plan.title: estimate_tokens(plan) for plan in plans}
    for title, by_arm in estimates.items():
        _tell_cost(title, by_arm)
    if flags.only_estimate:
        if flags.as_json:
            print_json({"estimated_tokens": estimates})
        return
    spends = any(any(by_arm.values()) for by_arm in estimates.values())
    if spends and sys.stdin.isatty() and not flags.confirmed:
        typer.confirm("Go on?", abort=True, err=True)
    for plan in plans:
        comparison = _run(plan, flags.keep_homes)
        if flags.as_json:
            print_json(comparison)
        else:
            _print(comparison)
        say(f"The report is {plan.folder.absolute() / 'report.html'}", console=aside)


def _run(plan: ComparisonPlan, keep_homes: bool) -> Comparison:
    with _sole_use_of(plan.folder):
        try:
            finished = run_until_stopped(carry_out(plan, keep_homes))
        except BaseException:
            say(f"The work so far is in {plan.folder}; the same command resumes it.", console=aside)
            raise
        comparison = compare_runs(plan, finished)
        write_atomically(plan.folder / "comparison.json", comparison.model_dump_json())
        write_atomically(plan.folder / "report.html", render_report(comparison))
    return comparison


def _tell_cost(title: str, by_arm: Mapping[str, int]) -> None:
    shares = ", ".join(f"{arm} {tokens:,}" for arm, tokens in by_arm.items() if tokens)
    cost = f"roughly {sum(by_arm.values()):,} tokens to go ({shares})" if shares else "no tokens"
    say(f"{title}: {cost}.", console=aside)


def _print(comparison: Comparison) -> None:
    for table in filter(None, (main_table(comparison), niche_table(comparison))):
        say(f"{as_text(table)}\n")
    say(f"{KEY}\n", "dim")
    say(comparison.verdict.headline, "bold")
    for sentence in (*comparison.verdict.findings, *comparison.cautions):
        say(sentence)


@contextlib.contextmanager
def _sole_use_of(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another comparison is at work in {folder}; pass another --out.") from None
    except OSError as error:
        raise UserError(f"Cannot use {folder} as a folder: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()
