"""Declares the options of `evomesh compare` and `evomesh reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from evomesh_cli.arguments.options import AsJson, layout_options, task_options, with_options

if TYPE_CHECKING:
    from evomesh_cli.inputs.layout import Layout

compare_app = typer.Typer()

Arms = Annotated[str | None, Option(help="The arms, with commas, in place of the usual ones.")]
Also = Annotated[str, Option(help="More arms, such as random-examples, ablations or graphs.")]
Seeds = Annotated[str, Option(help="Such as 0,1,2. Each but 0 shuffles the tasks.")]
Limit = Annotated[int | None, Option(min=1, help="Only this many tasks of each order.")]
InFlight = Annotated[int | None, Option(min=1, max=1000, help="Tasks in flight.")]
Folder = Annotated[Path | None, Option(help="The folder for the report, and to resume from.")]
Estimate = Annotated[bool, Option("--estimate", help="Only estimate the cost.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask before spending.")]
Keep = Annotated[bool, Option("--keep", help="Keep each run's home, to look inside it.")]


@compare_app.command()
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
    layout: "Layout",
    estimate: Estimate = False,
    yes: Yes = False,
    keep: Keep = False,
    as_json: AsJson = False,
) -> None:
    """Find out whether the pool is worth its tokens on these tasks."""
    from evomesh_cli.commands import compare
    from evomesh_compare.plan import Design

    design = Design(arms, also, seeds, limit, concurrency, frozen, candidate)
    flags = compare.Flags(estimate, yes, keep, as_json)
    compare.compare(file, defaults, layout, design, out, flags)


@compare_app.command()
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
    """Run the EvoChamber paper's three streams on your model."""
    from evomesh_cli.commands import compare
    from evomesh_compare.plan import Design

    design = Design(arms or "published", also, seeds, limit, concurrency)
    flags = compare.Flags(estimate, yes, keep, as_json)
    compare.reproduce(folder, streams, design, out, flags)
