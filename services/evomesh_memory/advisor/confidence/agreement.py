"""Reads from a team's work who stood behind its answer, and behind each field of it."""

import json
from collections.abc import Callable
from itertools import islice

from pydantic import JsonValue

from evomesh.answers.compare.fields import column_of, field_name, has_fields
from evomesh.answers.compare.sameness import json_difference
from evomesh.answers.compare.tables import cells, counterparts
from evomesh.answers.compare.values import spelt_alike
from evomesh.answers.parse.json_text import decoded
from evomesh.answers.parse.mentions import Mentions
from evomesh.answers.parse.tool_calls import calls_in
from evomesh.answers.spec.fitting import JsonPath
from evomesh.kinds.registry import kind_of
from evomesh.messages.work import Attempt, TaskSpec, Team, Teamwork
from evomesh_memory.advisor.cases.parts import label_parts, values_of
from evomesh_memory.advisor.confidence.signals import Support, TeamAnswer

MOST_FIELDS = 200  # a table's column is one
MOST_CELLS = 5000


def team_answer(spec: TaskSpec, work: Teamwork, answer: str, backers: Team) -> TeamAnswer:
    """Sums up who stood behind the answer. `backers` are the members who gave it themselves."""
    # Members whose calls were identical count as one.
    members = {own.witness or member: member for member, own in work.attempts.items()}
    heard = {m: work.attempts[m] for m in members.values() if work.attempts[m].answer is not None}

    def support(agrees: Callable[[str], bool], *traits: str) -> Support:
        sides = ([own.model for m, own in heard.items() if agrees(m) is s] for s in (True, False))
        return Support(tuple(next(sides)), tuple(next(sides)), traits)

    answers = [answer, *(own.answer for own in heard.values())]
    whole, *others = spelt_alike([_whole(spec, one) for one in answers], spec.form.json_schema)
    values = {path: value for path, value in islice(cells(whole), MOST_CELLS) if path}
    theirs = {m: dict(counterparts(whole, one)) for m, one in zip(heard, others, strict=True)}
    columns = {path: column_of(field_name(path)) for path in values}
    weighed = set(islice(dict.fromkeys(columns.values()), MOST_FIELDS))
    text = Mentions(spec.prompt)
    kinds = {p: _kind(one, text) for p, one in values.items() if columns[p] in weighed}

    def field(path: JsonPath) -> Support:
        def agrees(member: str) -> bool:
            own = theirs[member]
            return path in own and json_difference(values[path], own[path]) is None

        kind, name = kinds[path], columns[path]
        return support(agrees, kind, f"field {name}", f"{kind} {name}")

    traits = dict.fromkeys(f"{kind} {columns[path]}" for path, kind in kinds.items())
    votes = [(own.model, values_of(own.answer, spec.form)) for own in heard.values()]
    parts = values_of(answer, spec.form)
    given = [value for one in (parts, *(vote for _, vote in votes)) for value in one.values()]
    first = next((work.attempts[m] for m in backers), Attempt(answer=None))
    return TeamAnswer(
        support=support(backers.__contains__, work.structure, *traits),
        length=first.tokens.completion,
        values=parts,
        votes=tuple((model, vote) for model, vote in votes if vote),
        labelled={path: part.size for path, part in label_parts(spec.form).items()},
        unquoted=tuple(one for one in given if _kind(one, text) == "unquoted"),
        fields={field_name(path): field(path) for path in kinds},
    )


def _whole(spec: TaskSpec, answer: str | None) -> JsonValue:
    """Gives an answer's fields. One that the schema declares and the answer leaves out is null."""
    kind = kind_of(spec.form)
    value = decoded(answer) if kind.is_json and not calls_in(answer, spec.form.tools) else None
    if isinstance(value, dict):
        return dict.fromkeys(sorted(part.path[0] for part in kind.parts if part.path)) | value
    return value if has_fields(value) else None


def _kind(value: JsonValue, text: Mentions) -> str:
    if value is None:
        return "null"
    if value == []:
        return "empty"
    words = value if isinstance(value, str) else json.dumps(value)
    return "quoted" if words in text.text or text.of(value) else "unquoted"
