import asyncio
import contextvars
import json
import logging
import subprocess
import sys
from types import SimpleNamespace

import pytest
from prometheus_client import generate_latest

from evomesh.api.status import LogLine
from evomesh.bus.consumer import TRIES, Consumer
from evomesh.bus.subjects import Queue
from evomesh.config.paths import Home
from evomesh.errors import Unavailable, UserError
from evomesh.messages.admin import Ping
from evomesh.runtime import log_relay
from evomesh.task import Task
from evomesh.telemetry import spans
from evomesh.telemetry.logs import JsonLines
from evomesh.telemetry.task_context import current_task
from evomesh_launcher.supervisor import Program, Supervisor
from tests.support.collector import collector, metric
from tests.support.pools import EVOMESH, Workplace

ENDPOINT = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:4318"}


def formatted(message, *arguments, error=None):
    failure = error and (type(error), error, error.__traceback__)
    record = logging.LogRecord("any", logging.ERROR, "", 0, message, arguments, failure)
    return JsonLines("teams").format(record)


def test_a_line_names_the_task_in_hand():
    context = contextvars.copy_context()
    context.run(current_task.set, "first:17")
    line = LogLine.model_validate_json(context.run(formatted, 'Said "%s"', "é"))
    assert (line.task, line.message, line.trace_id) == ("first", 'Said "é"', None)
    assert "task" not in json.loads(formatted("Idle"))


@pytest.mark.parametrize("fail", [lambda text: Task(prompt=[text]), lambda text: {}[text], int])
def test_an_error_is_logged_with_its_place_but_not_its_value(fail):
    with pytest.raises((ValueError, KeyError)) as caught:
        fail("private")
    assert "private" in str(caught.value)
    text = formatted("Failed: %r", caught.value, error=caught.value)
    assert "private" not in text
    assert json.loads(text)["error"].startswith(caught.typename)
    assert __file__ in json.loads(text)["stack"][0]


@pytest.mark.parametrize(
    ("error", "tries", "outcome"),
    [(Unavailable, TRIES, "waiting"), (KeyError, 1, "failed"), (KeyError, TRIES, "given_up")],
)
async def test_a_failed_try_is_counted_by_what_became_of_it(error, tries, outcome):
    dealt_with = asyncio.Event()

    async def fail(_):
        raise error

    async def nothing(*_):
        pass

    async def settle(*_):
        dealt_with.set()

    async def subscribe(_, cb):
        metadata = SimpleNamespace(num_delivered=tries, sequence=SimpleNamespace(stream=1))
        await cb(SimpleNamespace(reply="ack", metadata=metadata, ack=settle, nak=settle))
        return SimpleNamespace(unsubscribe=nothing)

    client = SimpleNamespace(new_inbox=str, subscribe=subscribe, is_connected=False)
    consumer = Consumer(SimpleNamespace(client=client), Queue(outcome, Ping, (), ()), fail, nothing)
    running = asyncio.create_task(consumer.run(1))
    await dealt_with.wait()
    running.cancel()
    text = generate_latest().decode()
    assert metric(text, "evomesh_messages_total", queue=outcome, outcome=outcome) == 1
    assert metric(text, "evomesh_messages_total", queue=outcome) == 1


async def test_lines_go_to_the_bus_only_while_someone_watches(monkeypatch):
    sent, log = asyncio.Queue(), logging.getLogger("any")
    client = SimpleNamespace(publish=lambda _, line: sent.put(json.loads(line)["message"]))
    relay = log_relay.LogRelay(SimpleNamespace(name="teams", client=client))
    running = asyncio.create_task(relay.run())
    await asyncio.sleep(0)
    log.error("before")
    for lapse, message in ((60, "watched"), (0, "lapsed"), (60, "watched again")):
        monkeypatch.setattr(log_relay, "LAPSE_SECONDS", lapse)
        await relay.on_watcher(Ping(), "teams")
        log.error(message)
    assert [await sent.get(), await sent.get()] == ["watched", "watched again"]
    running.cancel()


@pytest.mark.parametrize(
    ("environment", "wanted"),
    [
        ({}, False),
        ({"OTEL_SERVICE_NAME": "mine", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, False),
        (ENDPOINT, True),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://127.0.0.1:4318/v1/traces"}, True),
        ({"OTEL_TRACES_EXPORTER": "otlp"}, True),
        (ENDPOINT | {"OTEL_TRACES_EXPORTER": "none"}, False),
        (ENDPOINT | {"OTEL_SDK_DISABLED": "TRUE"}, False),
    ],
)
def test_the_standard_variables_decide_on_export(environment, wanted):
    assert spans.export_is_wanted(environment) == wanted


def test_the_sdk_is_not_imported_unless_it_is_asked_for():
    code = """
import sys, evomesh_cli.commands.serve, evomesh.llm.client
from evomesh.telemetry import spans
with spans.exporting("agents"), spans.span("any", "INTERNAL", {}, "first:1"):
    print([name for name in sys.modules if name.startswith("opentelemetry.sdk")])
"""
    lean = "from evomesh_launcher.lean_imports import import_leanly; import_leanly('teams')"
    assert subprocess.check_output([sys.executable, "-c", lean + code], text=True) == "[]\n"


def test_a_sampled_trace_is_kept_or_dropped_whole(monkeypatch):
    with collector() as received:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", received.url)
        monkeypatch.setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
        monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", "0.5")
        with spans.exporting("teams"):
            for number in range(40):
                with spans.span("step", "CONSUMER", {}, f"t{number}:1"):
                    spans.end_root(f"t{number}:1", 0, {})
    roots = {span.id for span in received.spans if span.name == "task"}
    assert {span.parent for span in received.spans if span.name == "step"} == roots
    assert 0 < len(roots) < 40


def test_the_launcher_quotes_why_a_service_stopped(tmp_path):
    environment = Workplace(tmp_path).env | ENDPOINT | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
    supervisor = Supervisor(Home(tmp_path), environment)
    try:
        supervisor.start(Program("teams", [*EVOMESH, "serve", "teams"], tmp_path)).wait()
        with pytest.raises(UserError, match=r"teams stopped while starting \(Traces are exported"):
            supervisor.require_alive()
    finally:
        supervisor.stop(last=())
