"""Follows the feed by HTTP, on the bus and by webhook, while real processes are killed.

python -m tests.benchmarks.deliveries [--tasks N] [--replicas N]
"""

import argparse
import asyncio
import json
import tempfile
from pathlib import Path

from tests.benchmarks.faults import pool_of, report
from tests.support.deliveries import run_deliveries
from tests.support.pools import free_port
from tests.support.receiver import SECRET, Receiver
from tests.support.scripts import agreeable

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=2000)
    parser.add_argument("--replicas", type=int, default=1, help="of the gateway and of memory")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as at, Receiver(free_port(), Path(at, "got")) as receiver:
        settings = {
            "learning": False,
            "hook_secret": SECRET,
            "webhooks": json.dumps(
                {"a": {"url": receiver.url, "secret_env": "EVOMESH_HOOK_SECRET"}}
            ),
            "replicas": json.dumps(dict.fromkeys(("gateway", "memory"), given.replicas)),
        }
        with pool_of(agreeable, {"sound": 3}, **settings) as pool:
            report(**asyncio.run(run_deliveries(pool, receiver, given.tasks)))
