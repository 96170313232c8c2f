"""How long one call waits for an endpoint that is busy or down. After that, its task waits."""

import random
from dataclasses import dataclass

from evomesh.llm.error_kinds import ApiError, Cause

# How long an endpoint may answer nobody before it counts as down.
OUTAGE_SECONDS = 8.0
BUSY_SECONDS = 20.0
RATE_LIMIT_SECONDS = 80.0  # most limits are by the minute
_FIRST_PAUSE = 0.1


@dataclass
class RetryPolicy:
    seconds: float  # in all, however many other calls get through meanwhile
    _tries: int = 0
    _began: float | None = None

    def pause_after(self, error: ApiError, now: float, last_answer: float = 0) -> float | None:
        """Gives the seconds until the next try, or None to give up."""
        self._began = since = now if self._began is None else self._began
        wait_limit, longest = OUTAGE_SECONDS, 1.5
        if error.cause is Cause.BUSY:
            wait_limit = RATE_LIMIT_SECONDS if error.status == 429 else BUSY_SECONDS
            since, longest = max(since, last_answer), wait_limit / 4
        left = min(since + wait_limit, self._began + self.seconds) - now
        backoff = min(_FIRST_PAUSE * 2 ** min(self._tries, 10), longest)
        self._tries += 1
        # The jitter keeps calls that failed together from coming back together.
        pause = max(error.retry_after or 0, backoff) * random.uniform(1, 1.25)
        return pause if pause < left else None
