"""Matches a file's columns to a task's fields. The rest are the user's own."""

from collections.abc import Collection

from evomesh.errors import UserError
from evomesh.inputs import code_sets
from evomesh.inputs.layout import Layout, listed, plain
from evomesh.task import Task

# A column named job or check is that field only in a row where it names a known job or grader.
# One named metadata is that field only by a flag.
OWN_NAMES = tuple(
    f.alias or name
    for name, f in Task.model_fields.items()
    if name not in ("job", "check", "metadata")
)
ANSWERS = ("answer", "target", "label", "ground_truth", "expected_answer", "expected_output")
# For each field, groups of names from the surest down. Two columns of one group are a tie.
NAMES: dict[str, tuple[tuple[str, ...], ...]] = {
    **{name: ((name,),) for name in (*OWN_NAMES, *code_sets.COLUMNS)},
    "prompt": (("prompt",), ("question", "problem", "input", "text")),
    "reference": (("reference",), ANSWERS, ("category",)),
}
PROMPT_NAMES = frozenset(name for group in NAMES["prompt"] for name in group)
# A column that the prompt already shows is none of these.
NEVER_SHOWN = ("reference", "instruction", "user", "tenant")
ANSWER_WORDS = ("answer", "solution", "expected", "output", "gold")
PASSAGES = ("context", "passage")


def topic_columns(columns: Collection[str], layout: Layout) -> set[str]:
    """Finds the columns named category that are no reference.

    In a file that has answers, a category is the kind of question, even where one is missing.
    """
    *surer, weakest = NAMES["reference"]
    has_answers = any(plain(column) in group for group in surer for column in columns)
    has_answers |= any(map(layout.field_in, columns))
    return {column for column in columns if has_answers and plain(column) in weakest}


def check_named_columns(columns: Collection[str], layout: Layout) -> None:
    present = set(map(plain, columns))
    named = {
        "--template" if layout.template else "--prompt-column": layout.prompt_columns,
        "--reference-column": filter(None, [layout.reference_column]),
        "--metadata-column": filter(None, [layout.metadata_column]),
        "--ignore": layout.ignored,
    }
    for flag, names in named.items():
        if missing := [name for name in names if plain(name) not in present]:
            raise UserError(
                f"{flag} names {listed(missing)}, but the columns are {listed(columns)}"
            )


def header_strength(cells: Collection[str], layout: Layout) -> int:
    """Counts the cells that are known names of columns; 0 if the prompt's is not among them."""
    names = set(map(plain, cells))
    prompts = set(layout.prompt_columns) or PROMPT_NAMES
    known = {name for groups in NAMES.values() for group in groups for name in group}
    known -= {"context", "user", "tenant", "tools", "sampling"}  # as likely a cell as a heading
    known |= prompts | {plain(layout.reference_column or "reference")}
    return len(names & known) if names & prompts else 0


def match_columns(
    columns: Collection[str], layout: Layout, topics: Collection[str] = ()
) -> dict[str, str]:
    """Finds the column that holds each field. With a template, none holds the prompt."""
    chosen = {"prompt": layout.prompt_column, "reference": layout.reference_column}
    chosen["metadata"] = layout.metadata_column
    taken = {plain(name) for name in (*chosen.values(), *layout.ignored, *topics) if name}
    free = [c for c in columns if plain(c) not in taken and not layout.field_in(c)]
    unshown = [column for column in free if plain(column) not in layout.prompt_columns]
    matched = {}
    for field, groups in (NAMES | {"metadata": ()}).items():
        if name := chosen.get(field):
            found = [column for column in columns if plain(column) == plain(name)]
        elif field == "prompt" and layout.template:
            found = []
        else:
            found = _best(unshown if field in NEVER_SHOWN else free, groups)
        if len(found) > 1:
            can_choose = field in chosen and len(set(map(plain, found))) > 1
            advice = f"pass --{field}-column with its name" if can_choose else "rename the others"
            raise UserError(
                f"cannot tell which of the columns {listed(found)} is the {field}; {advice}"
            )
        if found:
            matched[field] = found[0]
    if "reference" in matched and not layout.reference_column:
        _check_category(matched["reference"], unshown)
    # Where flags make the prompt, they have said what the models read.
    if layout.prompt_columns:
        matched.pop("context", None)
    else:
        _check_guess(matched.get("prompt"), columns, free)
    return matched


def _best(columns: Collection[str], groups: tuple[tuple[str, ...], ...]) -> list[str]:
    candidates = ([column for column in columns if plain(column) in group] for group in groups)
    return next(filter(None, candidates), [])


def _check_category(reference: str, others: Collection[str]) -> None:
    rivals = [column for column in others if any(word in plain(column) for word in ANSWER_WORDS)]
    if rivals and plain(reference) == "category":
        raise UserError(
            f"cannot tell which of the columns {listed([*rivals, reference])} is the reference; "
            f"pass --reference-column with its name, or --ignore {reference!r} if none is"
        )


def _check_guess(prompt: str | None, columns: Collection[str], free: Collection[str]) -> None:
    if prompt is None:
        raise UserError(
            f"no column holds the prompt (found {listed(columns)}); pass --prompt-column with its "
            "name, which may be a path such as data.title, or a --template of several"
        )
    passage = next((column for column in free if plain(column) in PASSAGES), None)
    if passage and plain(prompt) != "prompt":
        raise UserError(
            f"cannot tell whether the column {passage!r} is part of the prompt; pass --template "
            f"'{{{passage}}}\\n\\n{{{prompt}}}' if it is, or --prompt-column {prompt!r} if not"
        )
