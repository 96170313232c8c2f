"""What a change of the roster does to competence."""

from evomesh.records import Competence, Operation, Profile


def inherit(operation: Operation, own: Profile, other: Profile, now: float) -> Profile:
    """An heir starts from the other's estimates, but has taken none of its tasks."""
    if operation.operator == "specialize":  # a new persona reopens every estimate
        niches = {n: Competence(value=c.value, tasks=c.tasks) for n, c in own.niches.items()}
        return own.replace(niches=niches)
    if operation.operator == "remodel":  # the old model's record is only a first guess at the new
        niches = {n: Competence(value=c.value) for n, c in own.niches.items()}
        return Profile(niches=niches, remodelled=now)
    inherited = {niche: Competence(value=known.value) for niche, known in other.niches.items()}
    return own.replace(niches=inherited | own.niches)
