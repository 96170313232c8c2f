"""Finds the kinds of answer, so that adding a file is all it takes to add one."""

import pkgutil
from functools import cache
from importlib import import_module

import evomesh.kinds
from evomesh.answers.spec.form import AnswerForm
from evomesh.errors import UserError
from evomesh.kinds.kind import AnswerKind


@cache
def all_kinds() -> list[type[AnswerKind]]:
    found = pkgutil.iter_modules(evomesh.kinds.__path__, "evomesh.kinds.")
    modules = [import_module(module.name) for module in found]
    kinds = [module.KIND for module in modules if hasattr(module, "KIND")]
    return sorted(kinds, key=lambda kind: kind.rank)


def kind_of(form: AnswerForm) -> AnswerKind:
    for kind in all_kinds():
        if kind.suits(form):
            return kind(form)
    raise UserError(f"This version of evomesh has no kind of answer named {form.kind!r:.50}.")
