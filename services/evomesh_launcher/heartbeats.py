"""Notices a service that has stopped touching its heartbeat file."""

import time

from evomesh.config.paths import Home

LONGEST_STEP_SECONDS = 5  # past this the launcher was held up too, as when a machine is paused


class Heartbeats:
    def __init__(self, home: Home, hang_seconds: float) -> None:
        self._home = home
        self._limit = 2 * hang_seconds  # a service that can end itself says where it was stuck
        self._seen: dict[str, tuple[int, float, float]] = {}

    def has_stopped(self, name: str) -> bool:
        """Tells whether its heartbeat has stopped. One with no file is starting, or no service."""
        try:
            beat, now = self._home.heartbeat_file(name).stat().st_mtime_ns, time.monotonic()
        except OSError:
            return False
        last_beat, last_look, silence = self._seen.get(name, (0, now, 0))
        silence = silence + min(now - last_look, LONGEST_STEP_SECONDS) if beat == last_beat else 0
        self._seen[name] = (beat, now, silence)
        return silence > self._limit
