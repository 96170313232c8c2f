"""One pool that exports its spans, and has two replicas of `teams`."""

import contextlib
import json
import re
import signal

import httpx2
import pytest

from evomesh.identities import SERVICES
from tests.support.collector import collector, metric
from tests.support.compose.project import CHECKOUT
from tests.support.pools import Workplace, until
from tests.support.scripted_model import error
from tests.support.scripts import Gate, models_toml

PRIVATE = "zebra-crossing"
PROCESSES = (*SERVICES, "teams-2")


@pytest.fixture(scope="module")
def received():
    with collector() as server:
        yield server


@pytest.fixture(scope="module")
def running(tmp_path_factory, shared_model, received):
    place = Workplace(tmp_path_factory.mktemp("telemetry"), learning=False, meta__evaluate=False)
    toml = "replicas = {teams = 2}\n" + models_toml(shared_model.url, scripted=3)
    (place.folder / "evomesh.toml").write_text(toml + 'api_key_env = "THE_KEY"\n')
    place.env |= {
        "OTEL_EXPORTER_OTLP_ENDPOINT": received.url,
        "OTEL_BSP_SCHEDULE_DELAY": "50",
        "THE_KEY": f"sk-{PRIVATE}",
    }
    with place.up() as pool:
        yield pool


@pytest.fixture
def pool(running, model):
    return running


@pytest.fixture(scope="module")
def processes(running):
    """A pool is ready once one replica of each service is, so the other may still be starting."""
    until(lambda: all('"Serving"' in running.log(name) for name in PROCESSES))
    return {one["name"]: one for one in running.place.json("status")["processes"]}


def page(process, path="/metrics"):
    return httpx2.get(process["url"] + path, timeout=90, trust_env=False)


def log_lines(pool, name):
    *whole, _being_written = pool.log(name).split("\n")
    return [json.loads(line) for line in whole]


def whole_trace(received, task_id, *services):
    """Once its root, each span's parent and a span of each of these services have come."""

    def if_whole():
        everything = list(received.spans)
        traces = {s.trace for s in everything if s.attributes.get("evomesh.task.id") == task_id}
        spans = [span for span in everything if span.trace in traces]
        rooted = spans and {s.parent for s in spans} <= {"", *(s.id for s in spans)}
        return rooted and {f"evomesh-{s}" for s in services} <= {s.service for s in spans} and spans

    return until(if_whole)


@contextlib.contextmanager
def watching(pool, *arguments):
    with pool.place.start("watch", *arguments) as process:
        try:
            assert "Watching" in process.stderr.readline()
            yield process.stdout
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()  # it may still be printing, and a closed pipe would fail it
    assert process.returncode == 0


def test_a_task_is_one_trace_across_the_services(pool, received):
    result = pool.solve("2 + 2?", reference="4")
    way = ("memory", "teams", "structures", "agents", "grader", "meta_sag")

    def tokens(span):
        return sum(span.attributes.get(f"gen_ai.usage.{k}_tokens", 0) for k in ("input", "output"))

    spent = result["tokens"]["prompt"] + result["tokens"]["completion"]
    until(lambda: sum(map(tokens, whole_trace(received, result["id"], *way))) == spent)
    spans = whole_trace(received, result["id"], *way)
    [trace_id] = {span.trace for span in spans}
    [root] = [span for span in spans if not span.parent]
    assert (root.service, root.attributes["evomesh.task.reward"]) == ("evomesh-memory", 1)
    assert root.start == min(span.start for span in spans)
    names = {span.id: span.name for span in spans}
    calls = [span for span in spans if span.name == "chat scripted"]
    assert {names[call.parent] for call in calls} == {f"invoke_agent {a}" for a in result["team"]}
    assert {call.attributes["gen_ai.request.model"] for call in calls} == {"scripted"}
    for name in ("memory", "structures", "agents", "grader"):
        mine = until(lambda: [x for x in log_lines(pool, name) if x.get("task") == result["id"]])  # noqa: B023
        assert {(line["service"], line["trace_id"]) for line in mine} == {(name, trace_id)}


def test_status_lists_each_service_as_its_own_process(pool, processes):
    pool.settle()
    status, pids = pool.place.json("status"), pool.pids()
    assert (status["nats"], status["backlog"]) == (pool.nats_url, 0)
    assert all(service["healthy"] for service in status["services"])
    listed = {service["name"]: service["pid"] for service in status["services"]}
    assert listed.keys() == {"nats", "redis", *SERVICES}
    assert listed.pop("teams") in (pids.pop("teams"), pids.pop("teams-2"))
    assert listed == pids


def test_every_replica_has_its_own_health_and_metrics(pool, processes):
    assert processes.keys() == set(PROCESSES)
    assert len({process["url"] for process in processes.values()}) == len(PROCESSES)
    for name, process in processes.items():
        assert process["url"].startswith("http://127.0.0.1:")
        assert (process["healthy"], process["pid"]) == (True, pool.pids()[name])
    assert page(processes["teams-2"], "/healthz").status_code == 200
    assert page(processes["teams-2"], "/other").status_code == 404


def test_metrics_count_what_a_task_did(pool, model, processes):
    def read():
        pool.settle()
        own = {name: page(processes[name]).text for name in ("teams", "teams-2", "agents")}
        whole, handled = pool.http.get("/metrics").text, {"outcome": "handled"}
        accepted = ("evomesh_messages_total", {"queue": "work.unassigned", **handled})
        return (
            sum(metric(text, accepted[0], **accepted[1]) for text in own.values()),
            metric(own["agents"], "evomesh_model_calls_total", model="scripted", outcome="ok"),
            metric(own["agents"], "evomesh_model_tokens_total", model="scripted"),
            metric(whole, "evomesh_tokens_total", purpose="answers"),
            metric(whole, "evomesh_tasks_finished_total", status="done"),
        )

    before, model.script = read(), Gate()
    task_id = pool.submit("2 + 2?")
    until(lambda: model.script.held)
    during = pool.http.get("/metrics").text
    model.script.open()
    assert metric(during, "evomesh_tasks", status="running") == metric(during, "evomesh_tasks") == 1
    assert metric(during, "evomesh_backlog", queue="work.assigned") == 1
    assert metric(during, "evomesh_agents", state="active") == 3
    spent = sum(pool.result(task_id)["tokens"].values())
    gained = [now - then for now, then in zip(read(), before, strict=True)]
    assert gained == [1, len(model.requests), spent, spent, 1]


def test_the_manual_names_every_metric(pool, processes):
    text = page(processes["gateway"]).text
    manual = (CHECKOUT / "docs/observability.md").read_text()
    served = set(re.findall(r"# TYPE (evomesh_\w+)", text))
    assert served == set(re.findall(r"^\| `(evomesh_\w+)`", manual, re.M))


async def test_nothing_private_reaches_a_log_a_label_or_a_span(pool, model, received, processes):
    private = {"prompt": f"Say {PRIVATE}", "reference": PRIVATE, "niche": PRIVATE}
    done = pool.solve(**private)
    model.script = lambda r: (
        "Hello" if r.text == "Hi" else error(400, f"Cannot parse 'Say {PRIVATE}'.")
    )
    refused = pool.solve(**private)
    async with pool.connect(pool.secret("gateway", "client-seed")) as client:
        unfit = json.dumps(private | {"choices": ["a", "b"]}).encode()
        assert b'"failed"' in (await client.request("tasks.submit", unfit, timeout=30)).data
    whole_trace(received, done["id"], "agents", "grader")
    spans = whole_trace(received, refused["id"], "agents")
    assert {s.attributes["error.type"] for s in spans if s.failed} >= {"bad_request"}
    assert "Refused the message" in pool.log("gateway")
    assert PRIVATE.encode() not in b"".join(received.bodies)
    for name in PROCESSES:
        assert PRIVATE not in json.dumps(log_lines(pool, name)) + page(processes[name]).text, name


def test_watch_follows_a_service_or_the_events(pool):
    with watching(pool, "grader", "--json") as lines, watching(pool) as events:
        task_id = pool.solve("2 + 2?", reference="4")["id"]
        line = next(line for line in map(json.loads, lines) if line.get("task") == task_id)
        assert (line["service"], line["message"]) == ("grader", f"Task {task_id} earns 1")
        assert any(task_id in event and "accepted" in event for event in events)
    assert pool.http.get("/v1/logs/nobody").status_code == 404
