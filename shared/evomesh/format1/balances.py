"""Turns the numbers of format 1, which were kept by agent, into a record for each niche."""

from collections import defaultdict
from itertools import accumulate, pairwise

from evomesh.format1.archive import Tables
from evomesh.records import NicheRecord, Synergy, pair_name


def records_of(tables: Tables) -> dict[str, NicheRecord]:
    profiles, forms = tables.profiles.items(), tables.forms.items()
    synergy: dict[str, dict[str, Synergy]] = defaultdict(dict)
    for name, together in tables.synergies.items():
        one, other, niche = name.split(":", 2)
        synergy[niche][pair_name(one, other)] = together
    return {
        niche: NicheRecord(
            niche=niche,
            graded=graded,
            competence={
                a: profile.niches[niche] for a, profile in profiles if niche in profile.niches
            },
            synergy=synergy[niche],
            recent={a: form.rewards[niche] for a, form in forms if niche in form.rewards},
            remodelled={a: profile.remodelled for a, profile in profiles if profile.remodelled},
        )
        for niche, graded in _graded_by_niche(tables).items()
    }


def _graded_by_niche(tables: Tables) -> dict[str, int]:
    """Shares out the pool's count. The sum must stay, since lifecycle times its rounds by it."""
    names = sorted({niche for profile in tables.profiles.values() for niche in profile.niches})
    weights = [max(1, tables.baselines[n].tasks) if n in tables.baselines else 1 for n in names]
    total, whole = sum(state.graded for state in tables.ledger.values()), sum(weights)
    reached = (total * so_far // whole for so_far in accumulate(weights))
    return {
        name: to - start for name, (start, to) in zip(names, pairwise((0, *reached)), strict=True)
    }
