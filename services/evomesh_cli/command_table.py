"""Every command, and where it is defined. Only the one that runs is imported."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

# By name: its function or group in `commands`, and its help.
COMMANDS = {
    "up": ("up:up", "Run everything in the foreground, until Ctrl-C."),
    "run": ("run:run", "Answer a file of tasks. Options fill in what a row leaves out."),
    "ask": ("run:ask", "Answer one task."),
    "learn": (
        "learn:learn",
        "Store labelled examples, with no model call. Give the options that later tasks will have.",
    ),
    "review": (
        "review:review",
        "List the answers that are doubtful or drawn for an audit, the most useful first.",
    ),
    "feedback": (
        "feedback:feedback",
        "Give a late reward or correction: for one task, or from a file.",
    ),
    "status": ("up:status", "Show the addresses, the backlog and each service's health."),
    "watch": ("watch:watch", "Follow one service's log, until Ctrl-C."),
    "dashboard": ("up:dashboard", "Print the link that signs in to the dashboard."),
    "doctor": ("doctor:doctor", "Say what is wrong with the set-up, and what to do."),
    "show": ("show:show", "Show a task's result and its team's whole conversation."),
    "retry": ("retry:retry", "Run failed tasks again, and wait for their results."),
    "cases": (
        "cases:cases_app",
        "List the graded cases, newest first; or search, check, relabel, delete or export them.",
    ),
    "jobs": ("jobs:jobs_app", "List the named jobs; or define, try, tune or report on them."),
    "labels": ("cases:labels_app", "Rename or merge the labels of stored cases."),
    "lessons": (
        "lessons:lessons_app",
        "List what the pool has learned, with the source and record of each lesson.",
    ),
    "compare": ("compare:compare", "Find out whether the pool is worth its tokens on these tasks."),
    "reproduce": ("compare:reproduce", "Run the EvoChamber paper's three streams on your model."),
    "freeze": ("control:freeze", "Go on using what the pool knows, and learn nothing."),
    "thaw": ("control:thaw", "Learn again, first from the feedback that came while frozen."),
    "snapshot": ("control:snapshot", "Keep what the pool knows now, to roll back to."),
    "snapshots": ("control:snapshots", "List the snapshots, or delete one."),
    "batches": (
        "control:batches",
        "List the files of feedback and examples, each of which can be rolled back.",
    ),
    "rollback": (
        "control:rollback",
        "Return to what the pool knew at a snapshot, or undo one file. Either can be undone.",
    ),
    "forget": ("control:forget", "Erase tasks for good, with all that was made from them."),
    "export": ("lessons:export", "Write all that the pool has learned to a file."),
    "import": ("lessons:import_", "Load an export into a pool that has learned nothing yet."),
    "backup": (
        "backup:backup",
        "Copy the whole pool to a file while it runs, or restore it from one.",
    ),
    "token": ("tokens:token_app", "Make, list and revoke tokens."),
    "key": ("graph:key", "Print an identity's nkey seed, to connect to the bus with."),
    "agents": (
        "show:agents",
        "List the agents, with each one's model, state, best niche and lineage.",
    ),
    "topology": (
        "graph:topology",
        "Show the latest decisions, and the edges that the broker enforces.",
    ),
    "why": ("graph:why", "Say why an agent was cut off, with the evidence."),
    "drill": (
        "drill:drill",
        "Make one agent faulty for a while, and watch the pool cut it off and take it back.",
    ),
    "isolate": ("graph:isolate", "Give an agent no new work, and revoke its outbound edges."),
    "restore": ("graph:restore", "Let an isolated agent work again."),
    "serve": ("serve:serve", "Run one service, as compose does."),
}


class _Commands(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        place, summary = COMMANDS[name]
        defined, holder = resolve_name(f"evomesh_cli.commands.{place}"), typer.Typer()
        if isinstance(defined, typer.Typer):
            holder.add_typer(defined, name=name, help=summary)
        else:
            holder.command(name, help=summary)(defined)
        return typer.main.get_group(holder).commands[name]

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class LazyGroup(TyperGroup):
    commands: Any

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = _Commands()

    def format_help(self, *arguments: Any) -> None:
        """Lists the commands from the table alone, so that `--help` is quick."""
        self.commands = {n: TyperCommand(n, help=summary) for n, (_, summary) in COMMANDS.items()}
        super().format_help(*arguments)
