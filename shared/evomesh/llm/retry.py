"""How long one call waits for an endpoint that is busy or down."""

import random
from dataclasses import dataclass

from evomesh.llm.error_kinds import ApiError, Cause

OUTAGE_SECONDS = 8.0
_FIRST_PAUSE = 0.1


@dataclass
class RetryPolicy:
    busy_seconds: float
    outage_seconds: float
    _tries: int = 0
    _busy_since: float | None = None
    _down_since: float | None = None

    def pause_after(self, api_error: ApiError, now: float) -> float | None:
        """The seconds until the next try, or None to give up."""
        if api_error.cause is Cause.BUSY:
            self._down_since = None
            self._busy_since = now if self._busy_since is None else self._busy_since
            left, longest = self._busy_since + self.busy_seconds - now, 20.0
        else:
            self._down_since = now if self._down_since is None else self._down_since
            left, longest = self._down_since + self.outage_seconds - now, 1.5
        backoff = min(_FIRST_PAUSE * 2 ** min(self._tries, 10), longest)
        self._tries += 1
        # The jitter keeps calls that failed together from coming back together.
        pause = max(api_error.retry_after or 0, backoff) * random.uniform(1, 1.25)
        return pause if pause < left else None
