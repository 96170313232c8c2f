import gc
import os

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.fixtures"]

PACKAGING = ("test_compose_", "test_installation")
OWN_POOLS = {"new_pool", "old_home"}

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# No test may reach the developer's own model, key, home or collector.
for name in [name for name in os.environ if name.startswith(("OPENAI_", "EVOMESH_", "OTEL_"))]:
    del os.environ[name]

# The tests start hundreds of processes, which would each compile the source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# Most pools run in the tests' own process, which needs what `evomesh serve` sets for a service.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def own_ports():
    """Gives each worker's pools ports of their own, or two that start together may pick one."""
    from tests.support.pools import WORKER_PORTS

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evomesh_launcher.ports.KEPT_PORTS", WORKER_PORTS)
        yield


@pytest.fixture(scope="module", autouse=True)
def small_heap():
    """Hides what earlier files left from the collector, whose pauses would trip time-outs."""
    gc.collect()
    gc.freeze()


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks as slow the tests that start a pool of their own, and starts the slow files first.

    A worker takes a whole file at a time, so a slow one at the end would leave the others idle.
    """
    for item in items:
        if "end_to_end" in item.path.parts or OWN_POOLS.intersection(item.fixturenames):
            item.add_marker("slow")
        if item.path.stem.startswith(PACKAGING):
            item.add_marker("packaging")
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow_files)
