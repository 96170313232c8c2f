"""A dream may write a program, which then answers for no tokens; and `jobs tune` dreams early."""

import itertools
import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

from evomesh_memory.advisor.jobs import registry
from tests.support.courier_world import LESSONS, SETTINGS, Courier, parcel
from tests.support.pools import assert_one_sentence, until
from tests.support.scripts import Gate

QUIET = SETTINGS.replace("recall = false", "")
WRONG = "def solve(prompt):\n    return prompt"
LOOPS = "def solve(prompt):\n    while '7' in prompt: pass\n    raise ValueError"
EVEN = """import builtins
def solve(prompt):  # quillwort
    print("thinking")
    number = int(prompt.split()[1])
    if number % 2:
        raise ValueError
    if number >= 500:  # would show what an earlier task had left
        builtins.seen = getattr(builtins, "seen", 0) + 1
        return f"K{number * 3}" + "!" * (builtins.seen - 1)
    return f"K{number * 3}"
"""
ODD = """def solve(prompt):
    number = int(prompt.split()[1])
    assert number % 2 and number != 599
    return f"K{number * 3}"
"""


def locker(number, **fields):
    return {"id": f"l{number}", "prompt": f"Locker {number}", "job": "keys"} | fields


def load(pool, numbers, **fields):
    cases = [locker(n, reference=f"K{3 * n}", **fields) for n in numbers]
    pool.post("/v1/cases", {"cases": cases})


def coder(*programs):
    """Writes these programs in turn, and answers every task wrongly."""
    written = itertools.chain(programs, itertools.repeat(WRONG))

    def script(request):
        if "Python" in request.text:
            return f"Here it is.\n```python\n{next(written)}\n```"
        return Courier("useless")(request) if request.fields else "Answer: unknown"

    return script


def define(pool, name, **definition):
    pool.http.put(f"/v1/jobs/{name}", json=definition).raise_for_status()


def lessons(pool, kind, **query):
    return [one for one in pool.get("/v1/lessons", **query) if one["kind"] == kind]


def test_tuned_programs_share_a_job_and_are_lessons_like_any_other(new_pool, model, monkeypatch):
    model.script = coder(WRONG, EVEN, ODD)
    pool = new_pool(QUIET)
    define(pool, "keys", instruction="Name the key.")  # so only references set the form
    assert_one_sentence(pool.place.call("jobs", "tune", "keys"), "0 examples")
    load(pool, range(100, 140))
    assert model.requests == []
    before = pool.snapshot()
    assert "tokens, or the day's" in pool.post("/v1/jobs/keys/tune", {"tokens": 5})["stopped"]
    tuned = pool.place.json("jobs", "tune", "keys", "--tokens", 20_000)
    assert (tuned["programs"], tuned["programs_tried"], tuned["edits_tried"]) == (2, 3, 0)
    assert tuned["tokens"] == pool.get("/v1/learning")["tokens"]
    even = next(one for one in lessons(pool, "program") if "quillwort" in one["text"])
    trial = even["trial"]
    assert (trial["wrong"], trial["right"] + trial["abstained"]) == (0, 32)
    shown = pool.place.output("lessons")
    assert "    raise ValueError" in shown and f"passed: {trial['right']} right, 0 wrong" in shown

    model.requests.clear()
    results = [pool.solve(**locker(n)) for n in (500, 501, 502)]
    assert [(r["answer"], r["path"]) for r in results] == [
        (f"K{3 * n}", "recall") for n in (500, 501, 502)
    ]
    assert model.requests == []
    assert pool.solve(**locker(599))["path"] != "recall"  # both abstain
    assert pool.solve(**locker(504, context="It is broken."))["path"] != "recall"
    assert not any("solve" in request.text for request in model.requests)
    readers = pool.get("/v1/search", lesson=even["id"])["tasks"]
    assert {one["result"]["id"] for one in readers} == {"l500", "l502"}

    def path(number, **query):
        return pool.post("/v1/tasks", locker(number), wait=60, **query)["path"]

    with monkeypatch.context() as patch:  # as after a restart with many cases, which it still reads
        patch.setattr(registry, "READ_AT_ONCE", 0)
        pool.stop("memory")
        pool.start("memory")
        pool.wait_until_healthy()
        assert path(514) == "recall"

    pool.http.put("/v1/jobs/keys?tenant=new", json={"instruction": "Name the key."})
    assert path(506, tenant="new") != "recall"
    pool.post("/v1/import", pool.get("/v1/export"), tenant="copy")
    assert path(506, tenant="copy") == "recall"
    after = pool.snapshot()
    pool.roll_back(before)
    assert path(508) != "recall"
    pool.roll_back(after)
    assert path(510) == "recall"
    for tenant in ("copy", "default"):
        assert pool.post("/v1/forget", {"ids": [even["source"]["task"]]}, wait=60, tenant=tenant)
    assert path(512) != "recall"
    assert pool.files_with("quillwort") == []


def test_a_dream_is_told_of_a_reader_of_dates_only_where_tasks_hold_dates(new_pool, model):
    weekday = "from dateutil.parser import parse\ndef solve(text):\n    return f'{parse(text):%A}'"
    model.script = lambda request: coder(*[weekday] * ("dateutil" in request.text))(request)
    pool = new_pool(QUIET)
    for job in ("keys", "days"):
        define(pool, job, instruction="Answer.")
    days = [date(2024, 1, 13) + timedelta(31 * n) for n in range(24)]
    forms = itertools.cycle(("%d %B %Y", "%b %d, %Y", "%Y-%m-%d"))
    cases = [{"prompt": day.strftime(next(forms)), "reference": f"{day:%A}"} for day in days]
    pool.post("/v1/cases", {"cases": [case | {"job": "days"} for case in cases]})
    load(pool, range(100, 124))
    assert pool.post("/v1/jobs/keys/tune", {"tokens": 3000})["programs_tried"]
    assert not any("dateutil" in request.text for request in model.requests)
    assert pool.post("/v1/jobs/days/tune", {"tokens": 20_000})["programs"] == 1
    result = pool.solve("29-Feb-2000", job="days")
    assert (result["answer"], result["path"]) == ("Tuesday", "recall")


def test_failures_lead_to_a_program_for_one_field_that_only_its_user_gets(new_pool, model):
    field = "def solve(prompt):\n    return int(prompt.split()[1]) * 3"
    writes = coder(LOOPS, field)
    model.script = lambda request: (
        {"answer": {"key": 0}} if request.fields == {"answer"} else writes(request)
    )
    pool = new_pool(QUIET)
    define(pool, "keys", schema={"type": "object", "properties": {"key": {"type": "integer"}}})
    cases = [locker(n, reference={"key": 3 * n}, user="ann") for n in range(100, 116)]
    pool.post("/v1/cases", {"cases": cases})
    assert pool.learn(**locker(200, reference={"key": 600}, user="bob"))["reward"] == 0
    assert not any("Locker 1" in request.text for request in model.requests)
    pool.learn(**locker(201, reference={"key": 603}, user="ann"))
    [program] = lessons(pool, "program")
    assert (program["text"], program["trial"]["field"]) == (field, ["key"])
    result = pool.solve(**locker(202, user="ann"))
    assert (json.loads(result["answer"]), result["path"]) == ({"key": 606}, "recall")
    assert "606" not in json.dumps(pool.solve(**locker(202, id="b", user="bob")))


def test_tuning_edits_one_playbook_and_remembers_what_failed(new_pool, model):
    edits = iter([LESSONS["useless"], LESSONS["useful"], "Heavy parcels go by van."])

    def script(request):
        if "lesson" in request.fields:
            return {"cause": "Unknown.", "lesson": next(edits), "drop": []}
        if "heavy" in request.last_user and "Heavy parcels" in request.text:
            return {"answer": "van"}
        return Courier("useful")(request)

    def load_parcels(numbers, word):
        rows = (parcel(n, word != "sturdy") for n in numbers)
        cases = [
            {
                "prompt": f"Parcel {row['id']} is {word}",
                "reference": row["reference"],
                "job": "vans",
            }
            for row in rows
        ]
        pool.post("/v1/cases", {"cases": cases})

    model.script = gate = Gate(script, lambda request: "lesson" in request.fields)
    pool = new_pool(SETTINGS)
    define(pool, "vans", choices=["bike", "van"])
    load_parcels(range(14), "fragile")
    load_parcels(range(20, 26), "sturdy")
    with ThreadPoolExecutor() as threads:
        tuning = threads.submit(pool.post, "/v1/jobs/vans/tune", {"tokens": 50_000})
        until(lambda: gate.held and pool.get("/v1/jobs/vans/tune")["answered"])
        assert pool.http.post("/v1/jobs/vans/tune", json={"tokens": 9}).status_code == 409
        gate.open()
        assert (tuning.result()["edits"], tuning.result()["edits_tried"]) == (1, 2)
    assert f"did not help:\n- {LESSONS['useless']}" in gate.held[1].text
    load_parcels(range(40, 52), "heavy")
    assert pool.post("/v1/jobs/vans/tune", {"tokens": 50_000})["edits"] == 1
    [playbook] = lessons(pool, "playbook")
    assert playbook["text"] == f"{LESSONS['useful']}\nHeavy parcels go by van."
    for word in ("fragile", "heavy"):
        assert pool.solve(f"The vase is {word}", job="vans")["answer"] == "van"
    assert (
        pool.solve("The vase is fragile", choices=["bike", "van", "x"], niche="vans")["answer"]
        == "bike"
    )
    pool.place.output("lessons", "delete", playbook["id"])
    assert [one["text"] for one in lessons(pool, "playbook")] == [LESSONS["useful"]]


def test_tuning_finds_the_method_of_one_job_and_the_threshold_of_another(new_pool, model):
    def script(request):
        if "Amount" in request.text:
            limit = (
                "def solve(prompt):\n    return 'ask' if int(prompt.split()[1]) > 500 else 'pay'"
            )
            return limit if "Python" in request.text else {"answer": "pay"}
        if "Python" not in request.text:
            return "Answer: unknown"
        number = int(re.findall(r"Locker (\d+)", request.text)[-1])
        return f"```python\nprint('K{3 * number}')\n```"

    model.script = script
    pool = new_pool(QUIET)
    define(pool, "keys", instruction="Name the key.", grader="exact")
    load(pool, range(100, 109))  # too few for a dreamt program
    assert pool.post("/v1/jobs/keys/tune", {"tokens": 50_000})["method"] == "program"
    result = pool.solve(**locker(500))
    assert (result["answer"], result["method"]) == ("K1500", "program")
    pool.place.output("lessons", "delete", lessons(pool, "method")[0]["id"])
    assert pool.solve(**locker(501))["method"] == "direct"

    define(pool, "bills", choices=["pay", "ask"])
    bills = [
        {"prompt": f"Amount {n}", "reference": "ask" if n > 500 else "pay", "job": "bills"}
        for n in range(100, 1000, 30)
    ]
    pool.post("/v1/cases", {"cases": bills})
    assert pool.post("/v1/jobs/bills/tune", {"tokens": 50_000})["programs"] == 1
    results = [pool.solve(f"Amount {n}", job="bills") for n in (499, 501)]
    assert [(r["answer"], r["path"]) for r in results] == [("pay", "recall"), ("ask", "recall")]
