"""How much of the machine this process may use."""

import math
import os
import sys
from pathlib import Path

QUOTA_FILE = Path("/sys/fs/cgroup/cpu.max")  # where `docker run --cpus` shows


def cpu_allowance() -> int | None:
    """Counts the CPUs that the process is confined to, or gives None if it may use them all."""
    if sys.platform != "linux":
        return None
    allowed = len(os.sched_getaffinity(0))
    if QUOTA_FILE.exists():
        quota, period = QUOTA_FILE.read_text().split()
        if quota != "max":
            allowed = min(allowed, math.ceil(int(quota) / int(period)))
    return allowed if allowed < (os.cpu_count() or 1) else None
