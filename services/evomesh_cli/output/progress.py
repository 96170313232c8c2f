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
def progress_bar(total: int) -> Iterator[Callable[[int, str], None]]:
    """Yields a function that shows how many are done, and words to go with that."""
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

    def show(done: int, state: str) -> None:
        nonlocal next_line
        bar.update(row, completed=done, description=state)
        if bar.disable and time.monotonic() >= next_line:
            say(state, console=aside)
            next_line = time.monotonic() + LINE_SECONDS

    with bar:
        yield show


@contextlib.contextmanager
def progress_of(summary: Summary, total: int) -> Iterator[Callable[[Task, Result], None]]:
    """Yields a function that counts a result in the summary, and shows the run's progress."""
    with progress_bar(total) as show:

        def count(task: Task, result: Result) -> None:
            summary.count(task, result)
            accuracy = "" if summary.accuracy is None else f", accuracy {summary.accuracy:.0%}"
            tokens = f"{summary.tokens.total:,} tokens"
            show(summary.tasks, f"{summary.tasks}/{total}{accuracy}, {tokens}")

        yield count
