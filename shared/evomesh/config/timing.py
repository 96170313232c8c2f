"""How long the services pause, in seconds, and whether they wait for the disk.

These are no settings. They are in one object so that tests can hurry a pool in their own process.
"""

from dataclasses import dataclass


@dataclass(slots=True)
class Pauses:
    """A shorter pause costs CPU, and decides nothing. So no time-out belongs here."""

    linger: float = 0.5  # of a follower, so that its next batch of grades is larger
    report: float = 0.25  # of an uneventful session, so that it is told with others
    resend: float = 3  # before memory looks for tasks that were stored and never passed on
    clear_log: float = 2  # before ended tasks' context is cleared from the database's log
    retry: float = 0.5  # before a service's regular work is tried again in an outage
    backoff: float = 0.1  # after a message has failed, times the square of the tries so far
    reconnect: float = 0.25  # between tries to reach the broker
    store_tick: float = 1  # between Redis's rounds of housekeeping, which a stop waits for
    request_check: float = 1  # between questions whether a slow request is still in hand
    readiness: float = 0.5  # for which calls to `/healthz` share one check
    model_probe: float = 2  # between the first probes of a model that is down
    embedder_probe: float = 5
    outage_report: float = 0.5  # between reports that a model is still down
    release: float = 0.5  # between looks at the tasks that wait for a model
    waiting_notice: float = 5  # before an open call hears that its task waits for a model


@dataclass(slots=True)
class Timing(Pauses):
    syncs: bool = True  # each write reaches the disk before it counts, and so outlasts a power cut


timing = Timing()
