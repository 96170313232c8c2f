import os

from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.fixtures"]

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
