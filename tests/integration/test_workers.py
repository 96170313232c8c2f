"""Worker processes end with their service, and with their parent even in the middle of a call."""

import contextvars
import logging
import subprocess
import sys
import time

import psutil
import pytest

from evomesh.hosting import resources
from evomesh.hosting.workers import Worker, WorkerDied
from tests.support.pools import is_alive, until

# The pattern keeps Python's lock for ever, as the tagger's training does for long.
PARENT = """
import re
from evomesh.hosting.workers import Worker
worker = Worker()
print(worker.call(abs, -1, seconds=60), flush=True)
worker.call(re.match, "(a+)+$", "a" * 99 + "!", seconds=600)
"""


def test_closing_a_service_ends_the_call_that_its_thread_waits_for():
    held, context = resources.Resources(logging.root), contextvars.Context()
    context.run(resources.current.set, held)
    threads = context.run(resources.thread_pool, 1, "fitter")
    call = threads.submit(lambda: Worker().call(time.sleep, 600, seconds=600))
    until(lambda: held.children)
    held.close(wait=True)
    with pytest.raises(WorkerDied):
        call.result(0)


def test_busy_worker_dies_with_its_parent():
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"1\n"
        children = psutil.Process(parent.pid).children()
        until(lambda: any(child.status() == psutil.STATUS_RUNNING for child in children))
        parent.kill()
    until(lambda: not any(map(is_alive, children)))
