"""Shows progress on standard error: a bar on a terminal, and now and then a line elsewhere."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from evomesh.task import Result, Task
from evomesh_cli.output.summary import Summary
from evomesh_cli.output.terminal import aside, say

LINE_SECONDS = 5


@contextlib.contextmanager
def progress_of(summary: Summary, total: int) -> Iterator[Callable[[Task, Result], None]]:
    bar = Progress(
        BarColumn(),
        TextColumn("{task.description}"),
        TimeRemainingColumn(),
        console=aside,
        transient=True,
        disable=not aside.is_terminal,
        redirect_stdout=sys.stdout.isatty(),
    )
    row = bar.add_task(f"0/{total}", total=total)
    next_line = 0.0

    def count(task: Task, result: Result) -> None:
        nonlocal next_line
        summary.count(task, result)
        accuracy = "" if summary.accuracy is None else f", accuracy {summary.accuracy:.0%}"
        state = f"{summary.tasks}/{total}{accuracy}, {summary.tokens.total:,} tokens"
        bar.update(row, completed=summary.tasks, description=state)
        if bar.disable and time.monotonic() >= next_line:
            say(state, console=aside)
            next_line = time.monotonic() + LINE_SECONDS

    with bar:
        yield count
