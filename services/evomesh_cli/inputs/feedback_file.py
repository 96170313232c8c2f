"""Reads a file of feedback, in any format that a file of tasks can have."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from evomesh.errors import UserError
from evomesh.inputs.cells import task_fields
from evomesh.inputs.columns import PROMPT_NAMES
from evomesh.inputs.exports.nested import with_named_paths
from evomesh.inputs.files import read_records
from evomesh.inputs.layout import Layout, listed, plain
from evomesh.inputs.numbers import reward_in
from evomesh.inputs.record import BadLine, InputRecord
from evomesh.task import Feedback
from evomesh.validation import validated


@dataclass(frozen=True)
class FeedbackFile:
    rows: dict[int, Feedback]  # by line
    prompts: dict[int, dict[str, str]]  # by line, the columns that are named like a prompt
    problems: dict[int, str]
    blank: int  # rows that say nothing, as those of a sheet where only mistakes are filled in
    is_results: bool  # it keeps the task file's ids apart, so its own are the pool's

    def has_prompt(self, line: int, asked: str) -> bool:
        """Tells whether one of the row's columns holds this prompt."""
        return _words(asked) in map(_words, self.prompts[line].values())

    def check_prompt(self, line: int, asked: str) -> None:
        """Refuses a row whose prompt is not its task's."""
        own = self.prompts[line]
        if own and not self.has_prompt(line, asked):
            raise UserError(
                f"task {self.rows[line].id} has another prompt than the column {listed(own)}; "
                "give the id in the run's results or, if the task is right, --ignore that column"
            )


def read_feedback(path: Path, layout: Layout) -> FeedbackFile:
    # The readers find a table's header by the prompt's column, which here is that of the id.
    layout = replace(layout, prompt_column="id")
    prompt_names = PROMPT_NAMES - {plain(layout.reference_column or "")}
    rows, prompts, problems, blank, columns = {}, {}, {}, 0, dict[str, None]()
    for entry in read_records(path, layout):
        if isinstance(entry, BadLine):
            problems[entry.line] = _without_prompt_flag(entry.problem)
            continue
        entry = with_named_paths(entry, layout)
        columns |= dict.fromkeys(entry.values)
        present = _filled_columns(entry, layout)
        try:
            if feedback := _feedback(entry, present, layout):
                rows[entry.line] = feedback
                named = (column for name, column in present.items() if name in prompt_names)
                prompts[entry.line] = {column: str(entry.values[column]) for column in named}
            else:
                blank += 1
        except UserError as error:
            problems[entry.line] = str(error)
    if not (rows or problems):
        raise UserError(
            f"{path} holds no reference and no reward (its columns are {listed(columns)}); "
            "name a column so, or pass --reference-column."
        )
    return FeedbackFile(rows, prompts, problems, blank, "input_id" in map(plain, columns))


def _feedback(record: InputRecord, present: Mapping[str, str], layout: Layout) -> Feedback | None:
    """Reads a row's feedback. No column is guessed: in results, `answer` is the pool's own."""
    wanted = {"reference": plain(layout.reference_column or "reference")}
    wanted |= {"reward": "reward", "comment": "comment"}
    columns = {field: present[name] for field, name in wanted.items() if name in present}
    if not columns:
        return None
    if "id" not in present:
        raise UserError("id: feedback must name its task")
    fields = task_fields(record, columns | dict.fromkeys(("id", "prompt"), present["id"]), layout)
    if isinstance(reward := fields.get("reward"), str):
        fields["reward"] = reward_in(reward.strip(), layout)
    return validated(Feedback, {f: v for f, v in fields.items() if f != "prompt"})


def _filled_columns(record: InputRecord, layout: Layout) -> dict[str, str]:
    """Maps the plain name of each column with a value to its name in the file."""
    filled = {plain(name): name for name, value in record.values.items() if _is_filled(value)}
    return {name: filled[name] for name in filled if name not in map(plain, layout.ignored)}


def _is_filled(value: object) -> bool:
    return bool(value.strip()) if isinstance(value, str) else value is not None


def _words(prompt: str) -> list[str]:
    """Splits a prompt into words, less the ' that results put before a seeming formula."""
    return prompt.strip().lstrip("'").split()


def _without_prompt_flag(problem: str) -> str:
    """Rewords a reader's advice, since `feedback` has no --prompt-column."""
    problem = problem.replace("--prompt-column names", "feedback needs")
    return problem.partition(", or pass --prompt-column")[0]
