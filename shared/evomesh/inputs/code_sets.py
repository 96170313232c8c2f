"""Makes a task's tests from the columns that HumanEval and MBPP keep them in."""

import re
from collections.abc import Mapping

from evomesh.errors import UserError

COLUMNS = ("test", "entry_point", "test_list", "test_imports", "test_setup_code", "code")
SIGNATURE = re.compile(r"^def +(\w+) *(\(.*?\))[^:\n]*:", re.MULTILINE)


def with_tests(row: Mapping[str, object]) -> dict[str, object]:
    fields = {name: value for name, value in row.items() if name not in COLUMNS}
    if "tests" in row:
        return fields
    if "test" in row and "entry_point" in row:
        # HumanEval's test only defines check(). Left uncalled, it would pass any answer.
        fields["tests"] = [f"{_code(row, 'test')}\n\ncheck({_code(row, 'entry_point')})"]
    elif "test_list" in row:
        parts = (_code(row, name) for name in ("test_imports", "test_setup_code", "test_list"))
        tests = "\n".join(filter(None, parts))
        fields["tests"] = [tests]
        # MBPP's prompt does not say what the hidden tests will call.
        if signatures := _tested_signatures(_code(row, "code"), tests):
            fields["prompt"] = f"{row['prompt']}\nDefine {signatures}."
    return fields


def _tested_signatures(solution: str, tests: str) -> str:
    return " and ".join(
        f"`{name}{parameters}`"
        for name, parameters in SIGNATURE.findall(solution)
        if re.search(rf"\b{name} *\(", tests)
    )


def _code(row: Mapping[str, object], column: str) -> str:
    value = row.get(column, "")
    lines = value if isinstance(value, list) else [value]
    if not all(isinstance(line, str) for line in lines):
        raise UserError(f"{column}: must be text or a list of texts")
    return "\n".join(map(str, lines))
