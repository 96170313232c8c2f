"""Finds the methods, so that adding a file is all it takes to add one."""

import pkgutil
from collections.abc import Sequence
from functools import cache
from importlib import import_module

import evomesh.methods
from evomesh.kinds.kind import AnswerKind
from evomesh.methods.method import Method


@cache
def all_methods() -> dict[str, Method]:
    found = pkgutil.iter_modules(evomesh.methods.__path__, "evomesh.methods.")
    modules = [import_module(module.name) for module in found]
    methods = [module.METHOD for module in modules if hasattr(module, "METHOD")]
    return {method.name: method for method in sorted(methods, key=lambda method: method.rank)}


def methods_for(kind: AnswerKind, listed: Sequence[str] | None, *, sandbox: bool) -> list[str]:
    """Names a model's methods for this kind of answer. The first is used until another pays.

    Those that the model's settings list are taken to suit.
    """
    known = all_methods()
    names = listed or (kind.method, *(name for name in known if known[name].suits(kind)))
    usable = [name for name in dict.fromkeys(names) if sandbox or not known[name].needs_sandbox]
    return usable if usable and not (kind.is_program or kind.form.tools) else [kind.method]
