"""Judges whether examples and structures earn their tokens in a job."""

from evomesh.job_record import JobRecord
from evomesh.stats.paired import Gain

# An aid has the benefit of the doubt for this many trials. Other jobs count for no more.
FAIR_TRIALS = 20
LEAST_GRADED = 5


def stands_apart(job: JobRecord, pool: JobRecord) -> bool:
    """Tells whether a job fails so much more than the rest that they are no guide to it."""
    hopeful = (job.reward * job.graded + 1) / (job.graded + 2)
    return job.graded >= LEAST_GRADED and hopeful < pool.reward / 3


def gain_of(name: str, job: JobRecord, pool: JobRecord) -> Gain:
    """Gives the job's own trials, with a few that went as the other jobs' did."""
    own = job.gains.get(name, Gain())
    others = pool.gains.get(name, Gain()).plus(own, -1)
    if others.trials < 1 or stands_apart(job, pool):
        return own
    return own.plus(others, min(1, FAIR_TRIALS / others.trials))


def aid_pays(gain: Gain, thrift: float) -> bool:
    """Tells whether an aid is worth its tokens."""
    if round(gain.trials) < FAIR_TRIALS:
        return True
    return gain.reward >= thrift * gain.tokens
