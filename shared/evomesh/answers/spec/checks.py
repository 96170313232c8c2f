"""What a field's right values have always been like, and the answers that break with that."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar, cast

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath, field_name, leaves, with_leaves
from evomesh.answers.compare.tables import cells
from evomesh.answers.parse.json_text import decoded
from evomesh.answers.parse.mentions import Mentions
from evomesh.answers.spec.fitting import JsonPath, mended, replaced, without_rows
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.partial import without_refused_nulls
from evomesh.answers.spec.schemas import Schema, misfit
from evomesh.data import Data

Path = TypeVar("Path", bound=JsonPath)
TOKEN = re.compile(r"\d+|[^\W\d_]+|\S")  # a quoted value starts and ends with one of these


class FieldCheck(Data):
    path: FieldPath  # of a field, or of a table's column
    quoted: bool = False  # its value is words of the task's text
    multiline: bool = False  # and keeps the text's line breaks, which are otherwise spaces
    stated: bool = False  # its value is a number or a date that the text has in some form
    pattern: str | None = None  # its value has this form
    # The whole answer is a number with at most so many. It is told to a member and never enforced,
    # since a task may ask for more.
    decimals: int | None = None

    def source(self, text: Mentions) -> str:
        """Gives the text as the field quotes it."""
        return text.text if self.multiline else text.unwrapped

    def complaint(self, value: JsonValue, text: Mentions) -> str | None:
        """Says what is wrong with a value, in a sentence that a model can act on."""
        if value in (None, ""):
            return None
        name, is_text = field_name(self.path), isinstance(value, str)
        if self.quoted and not (is_text and str(value) in self.source(text)):
            return f"Copy {name} from the text exactly, if it is there: {value!r:.80} is not."
        if self.stated and not text.states(value):
            return f"Take {name} from the text, if it is there: {value!r:.80} is not, in any form."
        if self.pattern and not (is_text and re.fullmatch(self.pattern, str(value))):
            return f"{name} has always had the form {self.pattern}, and {value!r:.80} does not."
        return None


def checked_cells(
    checks: Sequence[FieldCheck], answer: str | None
) -> Iterator[tuple[JsonPath, JsonValue, FieldCheck]]:
    """Gives each field and cell of the answer that has a check."""
    by_column = {check.path: check for check in checks}
    for path, value in cells(decoded(answer)) if checks else ():
        if check := by_column.get(without_rows(path)):
            yield path, value, check


def complaints(checks: Sequence[FieldCheck], answer: str | None, text: str) -> dict[JsonPath, str]:
    """Gives a sentence for each field and cell of the answer that fails its check."""
    source = Mentions(text)
    found = {
        at: check.complaint(value, source) for at, value, check in checked_cells(checks, answer)
    }
    return {path: sentence for path, sentence in found.items() if sentence}


def values_in(answer: str | None) -> dict[FieldPath, JsonValue]:
    value = decoded(answer)
    return dict(leaves(value)) if isinstance(value, dict) else {}


def with_values(answer: str, values: Mapping[Path, JsonValue], form: AnswerForm) -> str | None:
    """Writes the answer with these values in it, or gives None if the schema refuses that."""
    if not values:
        return answer
    fields = {without_rows(at): one for at, one in values.items() if without_rows(at) == at}
    in_rows: dict[JsonPath, object] = {at: one for at, one in values.items() if at not in fields}
    whole = with_leaves(cast(JsonValue, replaced(decoded(answer), in_rows)), fields)
    return fitted(whole, form.json_schema)


def fitted(whole: JsonValue, schema: Schema | None) -> str | None:
    """Writes a value as an answer, or gives None if the schema refuses it."""
    whole = mended(whole, schema)
    if misfit(whole, schema) and misfit(whole := without_refused_nulls(whole, schema), schema):
        return None
    return json.dumps(whole, ensure_ascii=False)
