"""Carries out `compare` and `reproduce`."""

import contextlib
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import typer
from filelock import FileLock, Timeout

from evomesh.config.settings import load_settings
from evomesh.errors import UserError
from evomesh.local_files.atomic import write_atomically
from evomesh_cli.inputs.layout import Layout
from evomesh_cli.inputs.reading import read_tasks
from evomesh_cli.output.terminal import aside, print_json, say
from evomesh_compare.estimate import estimate_tokens
from evomesh_compare.findings.figures import Comparison, compare_trials
from evomesh_compare.findings.report import render_report
from evomesh_compare.findings.table import KEY, as_text, main_table, niche_table
from evomesh_compare.plan import ComparisonPlan, Design, listed, make_plan
from evomesh_compare.streams import read_stream
from evomesh_compare.trial import carry_out
from evomesh_launcher.interrupts import run_until_stopped


@dataclass(frozen=True)
class Flags:
    only_estimate: bool
    confirmed: bool
    keep_homes: bool
    as_json: bool


def compare(
    file: Path,
    defaults: Mapping[str, object],
    layout: Layout,
    design: Design,
    out: Path | None,
    flags: Flags,
) -> None:
    settings, folder = load_settings(), out or Path(f"{file.stem}-comparison")
    rows = read_tasks(file, defaults, layout, settings.graders)
    _work_through([make_plan(file.name, rows, design, settings, folder)], flags)


def reproduce(data: Path, streams: str, design: Design, out: Path | None, flags: Flags) -> None:
    settings, folder, plans = load_settings(), out or Path("reproduction"), []
    for name in listed(streams):
        file = folder / name / "tasks.jsonl"
        tasks = "".join(json.dumps(task) + "\n" for task in read_stream(name, data))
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
            trials = run_until_stopped(carry_out(plan, keep_homes))
        except BaseException:
            say(f"The work so far is in {plan.folder}; the same command resumes it.", console=aside)
            raise
        comparison = compare_trials(plan, trials)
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
