"""When one method has beaten another on the same tasks, and when it is no longer worth trying."""

from evomesh.stats.paired import Gain

LEAST_TRIALS = 10  # if two methods have not differed by then, they are taken to be alike
MOST_TRIALS = 50


def has_won(rival: Gain, thrift: float) -> bool:
    """Tells whether it beats the leader by more than a standard error."""
    return rival.worth_range(thrift)[0] > 0


def is_open(rival: Gain, thrift: float) -> bool:
    """Tells whether it may yet win. One that trails by two standard errors will not."""
    low, high = rival.worth_range(thrift)
    may_win = rival.squares > 0 and high + (high - low) / 2 > 0
    return round(rival.trials) < (MOST_TRIALS if may_win else LEAST_TRIALS)
