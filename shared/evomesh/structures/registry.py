"""Finds the structures, so that adding a file is all it takes to add one."""

import pkgutil
from functools import cache
from importlib import import_module

import evomesh.structures
from evomesh.errors import UserError
from evomesh.structures.seat import Seat, Structure


async def _answer_alone(seat: Seat) -> str | None:
    return (await seat.solve()).answer


# What an anchor does on a cheap path. It is no choice for a team.
ALONE = Structure(
    "solo", "the anchor answers alone", ("anchor", "", ""), lambda _: [], _answer_alone
)


@cache
def all_structures() -> dict[str, Structure]:
    """Gives every structure by name, the one that needs the fewest edges first."""
    found = pkgutil.iter_modules(evomesh.structures.__path__, "evomesh.structures.")
    modules = [import_module(module.name) for module in found]
    structures = [module.STRUCTURE for module in modules if hasattr(module, "STRUCTURE")]
    structures.sort(key=lambda structure: len(structure.edges(("a", "b", "c"))))
    return {structure.name: structure for structure in structures}


def fixed_teams() -> list[str]:
    """Names the structures in which every member works, which are those that LeadLearn knows."""
    return [name for name in all_structures() if name != "cascade"]


def structure_named(name: str) -> Structure:
    known = all_structures()
    structure = known.get(name.strip().lower().replace("_", "-"))
    if structure is None:
        raise UserError(f"structure: {name[:50]!r} is not one of {', '.join(known)}")
    return structure
