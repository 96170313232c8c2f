"""What a field's right values have always been like, and the answers that break with that."""

import json
import re
from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath, field_name, leaves, with_leaves
from evomesh.answers.parse.json_text import decoded
from evomesh.answers.parse.mentions import Mentions, meaning_of
from evomesh.answers.spec.fitting import mended
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.partial import without_refused_nulls
from evomesh.answers.spec.schemas import Schema, misfit
from evomesh.data import Data

TOKEN = re.compile(r"\d+|[^\W\d_]+|\S")  # a quoted value starts and ends with one of these


class FieldCheck(Data):
    path: FieldPath
    quoted: bool = False  # its value is words of the task's text
    stated: bool = False  # its value is a number or a date that the text has in some form
    pattern: str | None = None  # its value has this form

    def complaint(self, value: JsonValue, text: str) -> str | None:
        """Says what is wrong with a value, in a sentence that a model can act on."""
        if value in (None, ""):
            return None
        name, is_text = field_name(self.path), isinstance(value, str)
        if self.quoted and not (is_text and str(value) in text):
            return f"Copy {name} from the text exactly, if it is there: {value!r:.80} is not."
        if self.stated and not is_stated(value, text):
            return f"Take {name} from the text, if it is there: {value!r:.80} is not, in any form."
        if self.pattern and not (is_text and re.fullmatch(self.pattern, str(value))):
            return f"{name} has always had the form {self.pattern}, and {value!r:.80} does not."
        return None


def is_stated(value: JsonValue, text: str) -> bool:
    return meaning_of(value) is not None and bool(Mentions(text).of(value))


def complaints(checks: Sequence[FieldCheck], answer: str | None, text: str) -> dict[FieldPath, str]:
    """Gives a sentence for each field of the answer that fails its check."""
    values = values_in(answer) if checks else {}
    found = {check.path: check.complaint(values.get(check.path), text) for check in checks}
    return {path: sentence for path, sentence in found.items() if sentence}


def values_in(answer: str | None) -> dict[FieldPath, JsonValue]:
    value = decoded(answer)
    return dict(leaves(value)) if isinstance(value, dict) else {}


def with_values(answer: str, values: Mapping[FieldPath, JsonValue], form: AnswerForm) -> str | None:
    """Writes the answer with these values in it, or gives None if the schema refuses that."""
    return fitted(with_leaves(decoded(answer), values), form.json_schema) if values else answer


def fitted(whole: JsonValue, schema: Schema | None) -> str | None:
    """Writes a value as an answer, or gives None if the schema refuses it."""
    whole = mended(whole, schema)
    if misfit(whole, schema) and misfit(whole := without_refused_nulls(whole, schema), schema):
        return None
    return json.dumps(whole, ensure_ascii=False)
