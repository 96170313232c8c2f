import pytest

from evomesh.llm.types import EndpointError, Message, ReplyError
from evomesh.task import Sampling
from tests.support.scripted_model import Raw, error

CLOSED = {
    "type": "object",
    "properties": {"answer": {"type": "string"}},
    "required": ["answer"],
    "additionalProperties": False,
}
ODD = {"type": "object", "properties": {"odd": {"not": {}}}}


def refusing(field, refusal):
    return lambda request: refusal if field in request.body else "42"


async def test_settings_reach_the_request_and_the_asker_may_change_the_limit(model):
    local = model("42", temperature=0, seed=7, max_tokens=50, extra_body={"top_k": 20})
    await local.ask()
    await local.ask(max_tokens=99)
    first, second = (request.body for request in local.server.requests)
    assert first.items() >= {"temperature": 0, "seed": 7, "max_tokens": 50, "top_k": 20}.items()
    assert second["max_tokens"] == 99


async def test_adjacent_turns_of_one_role_are_merged(model):
    local = model("42")
    await local.ask([Message(role="user", content=text) for text in "ab"])
    assert local.server.requests[0].messages == [{"role": "user", "content": "a\n\nb"}]


@pytest.mark.parametrize(
    ("schema", "strict"),
    [
        (CLOSED, True),
        (CLOSED | {"properties": {"answer": {"type": "array", "items": CLOSED}}}, True),
        (CLOSED | {"required": []}, False),
        (CLOSED | {"properties": {"answer": True}}, False),
        (CLOSED | {"properties": 3}, False),
        ({"type": "array", "items": CLOSED}, False),
    ],
)
async def test_schema_is_strict_only_when_it_qualifies(model, schema, strict):
    local = model("{}")
    await local.ask(schema=schema)
    [request] = local.server.requests
    assert request.schema == schema
    assert request.body["response_format"]["json_schema"].get("strict", False) is strict


async def test_endpoint_without_schemas_is_asked_in_words_from_then_on(model):
    said = "Invalid parameter: 'response_format' of type 'json_schema' is not supported."
    local = model(refusing("response_format", error(400, said)))
    assert [await local.ask(schema=schema) for schema in (CLOSED, ODD)] == ["42", "42"]
    assert [request.schema for request in local.server.requests] == [CLOSED, None, None]
    assert '"odd"' in local.server.requests[-1].last_user
    assert len(local.calls) == 2


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "Invalid schema for response_format 'reply': 'not' is not supported."),
        error(500, "JSON schema conversion failed: Unrecognized schema"),
        Raw(400, "Bad Request"),
    ],
)
async def test_one_odd_schema_does_not_switch_schemas_off(model, refusal):
    local = model(lambda request: refusal if request.schema == ODD else "42")
    for schema in (ODD, CLOSED, ODD):
        await local.ask(schema=schema)
    assert [request.schema for request in local.server.requests] == [ODD, None, CLOSED, None]


async def test_refused_limit_and_temperature_are_learned(model):
    def reasoning_model(request):
        if "max_tokens" in request.body:
            return error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        if "temperature" in request.body:
            return error(400, "Unsupported value: 'temperature' does not support 0.7.")
        return "42"

    local = model(reasoning_model, temperature=0.7, max_tokens=50)
    await local.ask(schema=CLOSED)
    await local.ask(schema=CLOSED)
    *_, last = local.server.requests
    assert len(local.server.requests) == 4
    assert (last.body["max_completion_tokens"], last.schema) == (50, CLOSED)


async def test_field_named_in_a_validation_error_is_left_out(model):
    detail = [{"loc": ["body", "seed"], "msg": "Extra inputs", "input": {"temperature": 1}}]
    local = model(refusing("seed", Raw(422, {"detail": detail})), seed=1, temperature=1)
    assert await local.ask() == "42"
    assert local.server.requests[-1].body["temperature"] == 1


async def test_refused_system_turn_joins_the_user_turn(model):
    local = model(error(400, "System role not supported"), "42")
    await local.ask([Message(role="system", content="a"), Message(role="user", content="b")])
    assert local.server.requests[-1].messages == [{"role": "user", "content": "a\n\nb"}]


async def test_nothing_is_learned_from_a_request_that_never_passed(model):
    refusal = error(400, "response_format is not supported")
    local = model(refusal, refusal, refusal, "42")
    with pytest.raises(EndpointError, match="even a minimal request"):
        await local.ask(schema=CLOSED)
    await local.ask(schema=CLOSED)
    assert local.server.requests[-1].schema == CLOSED


async def test_bad_request_to_a_working_endpoint_is_the_prompts_fault(model):
    local = model(lambda request: error(400, "Cannot tokenize") if "6" in request.text else "Hi")
    with pytest.raises(ReplyError, match="Cannot tokenize"):
        await local.ask()


@pytest.mark.parametrize(
    "answer",
    [
        {"type": "object"},
        {"type": "object", "properties": {}, "additionalProperties": True},
        {"type": "array", "items": {"type": ["object", "null"]}},
    ],
)
async def test_object_with_any_fields_is_asked_for_as_a_json_object(model, answer):
    no_schemas = error(400, "This response_format type is unavailable now")
    local = model(lambda request: no_schemas if request.schema else "{}")
    await local.ask(schema=CLOSED)
    await local.ask(schema=CLOSED | {"properties": {"answer": answer}})
    last = local.server.requests[-1]
    assert last.body["response_format"] == {"type": "json_object"}
    assert "JSON" in last.text and '"answer"' in last.text


async def test_refused_json_object_leaves_schemas_on(model):
    refusal = error(400, "'response_format.type' must be 'json_schema' or 'text'")
    local = model(lambda r: refusal if "response_format" in r.body and not r.schema else "{}")
    for schema in ({"type": "object"}, {"type": "object"}, CLOSED):
        await local.ask(schema=schema)
    formats = [r.body.get("response_format", {}).get("type") for r in local.server.requests]
    assert formats == ["json_object", None, None, "json_schema"]


@pytest.mark.parametrize(
    ("field", "said", "options"),
    [
        ("max_tokens", "Use 'max_completion_tokens' instead.", {"max_tokens": 9}),
        ("seed", "Unknown field: seed", {"sampling": Sampling(seed=1)}),
        ("response_format", "Invalid schema", {"schema": ODD}),
        (
            "presence_penalty",
            "presence_penalty is not supported",
            {"sampling": Sampling(presence_penalty=1, frequency_penalty=1)},
        ),
    ],
)
async def test_each_refusal_is_met_once_and_logged_once(model, caplog, field, said, options):
    local = model(refusing(field, error(400, said)))
    for _ in range(3):
        await local.ask(**options)
    first, *later = (request.body.keys() for request in local.server.requests)
    assert [first - keys for keys in later] == [{field}] * 3
    [line] = caplog.messages
    assert field in line and "local" in line


async def test_temperature_refused_beside_an_effort_is_still_sent_without_one(model):
    refusal = error(400, "Unsupported parameter: 'temperature'")
    both = {"temperature", "reasoning_effort"}
    local = model(lambda r: refusal if both <= r.body.keys() else "42", temperature=0.5)
    for effort in ("high", "high", None):
        await local.ask(sampling=Sampling(reasoning_effort=effort))
    assert [r.body.get("temperature") for r in local.server.requests] == [0.5, None, None, 0.5]


async def test_names_go_into_the_text_where_a_field_cannot_hold_them(model):
    refusal = error(422, "messages.1.name: Extra inputs are not permitted")
    local = model("42", lambda r: refusal if any("name" in m for m in r.messages) else "42")
    hello = Message(role="user", content="Hello")
    ann, bob = (Message(role="assistant", content="Hi", name=name) for name in ("ann", "bob"))
    for said in ([ann], [ann, bob], [ann]):
        await local.ask([hello, *said, hello])
    named, joined, _, plain = (request.messages[1] for request in local.server.requests)
    assert named == {"role": "assistant", "content": "Hi", "name": "ann"}
    assert (joined["content"], plain["content"]) == ("ann: Hi\n\nbob: Hi", "ann: Hi")
