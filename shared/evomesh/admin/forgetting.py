"""Which tasks are being forgotten, and what the tables hold that was made from them."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from evomesh.api.lessons import Source
from evomesh.data import Data
from evomesh.records import TaskRef
from evomesh.storage import tables
from evomesh.storage.store import Table
from evomesh.text import label_digest

Rows = Mapping[Table[Any], Mapping[str, Any]]


class Forgetting(Data):
    """It is stored until the work is done, so it holds no text itself."""

    ids: frozenset[str] = frozenset()  # all that is stored under these goes
    named: frozenset[str] = frozenset()  # those that the user gave: any task that ever had one
    tags: frozenset[str] = frozenset()  # digests
    niches: frozenset[str] = frozenset()  # digests of the names of those tasks' niches

    def __or__(self, other: Self) -> Self:
        return self.replace(
            ids=self.ids | other.ids,
            named=self.named | other.named,
            tags=self.tags | other.tags,
            niches=self.niches | other.niches,
        )

    def covers(self, source: Source | TaskRef | None) -> bool:
        if source is None:
            return False
        return source.task in self.named or not self.tags.isdisjoint(source.tags)


def traces_in(rows: Rows, forgetting: Forgetting) -> Forgetting:
    """The tasks that it covers in these tables, and their niches."""
    found = [(niche, source) for niche, source in _sources(rows) if forgetting.covers(source)]
    return Forgetting(
        ids=frozenset(source.task for _, source in found if source and source.task),
        niches=frozenset(label_digest(niche) for niche, _ in found if niche),
    )


def emptied_niches(rows: Rows, forgetting: Forgetting) -> frozenset[str]:
    """Those that know of no other task. They go whole, as a name may tell whose tasks they were."""
    kept = {niche for niche, source in _sources(rows) if not forgetting.covers(source)}
    names = {*rows[tables.NICHES], *rows[tables.PATHS], *rows[tables.BASELINES]}
    forgotten = len(forgetting.ids | traces_in(rows, forgetting).ids)
    for profile in rows[tables.PROFILES].values():
        names.update(profile.niches)
        kept.update(n for n, known in profile.niches.items() if known.tasks > forgotten)
    for ledger in rows[tables.LIFECYCLE_STATE].values():
        names.update(ledger.niches)
    for form in rows[tables.FORMS].values():
        names.update(form.rewards)
    return frozenset(name for name in names - kept if label_digest(name) in forgetting.niches)


def _sources(rows: Rows) -> Iterator[tuple[str | None, Source | TaskRef | None]]:
    """Each with its niche."""
    for row in (*rows[tables.LESSONS].values(), *rows[tables.BANK].values()):
        yield row.niche, row.source
    for name, niche in rows[tables.NICHES].items():
        yield from ((name, source) for source in niche.sources)
    for agent in (*rows[tables.AGENTS].values(), *rows[tables.DEPARTED].values()):
        yield from ((None, source) for source in agent.persona_sources)
