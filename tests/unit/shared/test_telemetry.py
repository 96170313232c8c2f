import contextvars
import json
import logging
import subprocess
import sys

import pytest

from evomesh.api.status import LogLine
from evomesh.config.paths import Home
from evomesh.errors import UserError
from evomesh.task import Task
from evomesh.telemetry import spans
from evomesh.telemetry.logs import JsonLines
from evomesh.telemetry.task_context import current_task
from evomesh_launcher.supervisor import Program, Supervisor
from tests.support.collector import collector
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


def test_traces_are_not_set_up_unless_they_are_asked_for():
    code = """
import sys, evomesh_cli.commands.serve, evomesh.llm.client
from evomesh.telemetry import spans
with spans.exporting("agents"), spans.span("any", "INTERNAL", {}, "first:1"):
    print([name for name in sys.modules if name.startswith("opentelemetry.sdk.trace")])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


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
