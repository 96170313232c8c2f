"""How the gateway's routes read a body."""

from types import SimpleNamespace

import httpx2
import pytest

from evomesh.api.control import NewSnapshot
from evomesh.task import Task
from evomesh.validation import MAX_BODY_BYTES, TOO_LARGE
from evomesh_gateway.http.app import build_app
from evomesh_gateway.http.body import api_router

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture
async def http():
    routes = api_router()

    @routes.post("/roomy", max_body_size=2 * MAX_BODY_BYTES)
    @routes.post("/tasks")
    async def take_task(task: Task) -> str:
        return task.prompt

    @routes.post("/optional")
    async def take_snapshot(snapshot: NewSnapshot | None = None) -> bool:
        return snapshot is not None

    app = build_app(SimpleNamespace(secret=lambda _: "token"), routes)
    async with httpx2.AsyncClient(
        transport=httpx2.ASGITransport(app),
        base_url="http://gateway/v1",
        headers={"Authorization": "Bearer token"},
    ) as client:
        yield client


@pytest.mark.parametrize("headers", [{}, FORM, {"Content-Type": "text/plain"}])
async def test_body_is_json_whatever_its_content_type(http, headers):
    assert (await http.post("/tasks", content=b'{"prompt": "Hi"}', headers=headers)).json() == "Hi"


@pytest.mark.parametrize(
    ("body", "refusal"),
    [
        (b"", "the task is not valid JSON: EOF"),
        (b"{", "the task is not valid JSON: EOF"),
        (b'{"prompt": "a", "reference": [NaN]}', "the task is not valid JSON: expected value"),
        (b'{"prompt": "\\ud800"}', "the task is not valid JSON"),
        (b"[" * 100_000, "the task is not valid JSON: recursion limit"),
        (b"[]", "the task must be a JSON object"),
        (b'{"prompt": " ", "x": 2}', "prompt: must not be blank; x: unknown field"),
    ],
    ids=["empty", "broken", "nan", "surrogate", "deep", "list", "fields"],
)
async def test_bad_body_is_refused_with_its_cause(http, body, refusal):
    response = await http.post("/tasks", content=body)
    assert response.status_code == 422
    assert response.json()["detail"].startswith(refusal)


async def test_optional_body_may_be_left_out(http):
    assert (await http.post("/optional")).json() is False
    assert (await http.post("/optional", content=b"{}")).json() is True


async def test_each_route_has_its_limit_on_size(http):
    large = b'{"prompt": "Hi"}' + b" " * MAX_BODY_BYTES
    refused = await http.post("/tasks", content=large)
    assert (refused.status_code, refused.json()) == (413, {"detail": TOO_LARGE})
    assert (await http.post("/roomy", content=large)).json() == "Hi"
    refused = await http.post("/roomy", content=2 * large)
    assert refused.json() == {"detail": "the request is larger than the limit of 2 MiB"}


@pytest.mark.parametrize(("token", "status", "chunks"), [("token", 413, 2), ("wrong", 401, 0)])
async def test_body_is_read_no_further_than_its_refusal_needs(http, token, status, chunks):
    sent = []

    async def endless():
        while True:
            sent.append(b" " * MAX_BODY_BYTES)
            yield sent[-1]

    headers = {"Authorization": f"Bearer {token}"}
    response = await http.post("/tasks", content=endless(), headers=headers)
    assert (response.status_code, len(sent)) == (status, chunks)
