"""`learn`, `cases`, `labels`, and the rollback of one file."""

import csv

import pytest

from evomesh_memory.advisor.jobs.registry import key_of
from evomesh_memory.handlers.advisor import Advisor
from tests.support.pools import assert_one_sentence

CHOICES = ("--choices", "billing|shipping|login")
TICKETS = {"Charged twice": "billing", "Parcel is late": "shipping", "Password lost": "login"}


@pytest.fixture
def pool(new_pool):
    return new_pool(agents=3, structure="voting")


def write(pool, name, rows, header=("text", "label")):
    with (pool.place.folder / name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return name


def learn(pool, rows, name="tickets.csv", options=CHOICES):
    return pool.place.json("learn", write(pool, name, rows.items()), *options)


def labels(pool, *arguments):
    return {case["task"]["prompt"]: case["label"] for case in pool.place.json("cases", *arguments)}


def test_file_is_stored_once_with_no_model_call_and_shown_to_the_next_task(pool, own_model):
    write(pool, "bad.csv", [("Fine", "login"), ("Odd", "sales")])
    assert "line 3" in pool.place.call("learn", "bad.csv", *CHOICES).stderr
    first = learn(pool, TICKETS | {"Not yet labelled": ""})
    again = learn(pool, TICKETS, "copy.csv")
    assert (first["stored"], first["unlabelled"], again["stored"], again["known"]) == (3, 1, 0, 3)
    assert labels(pool) == TICKETS
    assert not own_model.requests

    pool.place.output("ask", "My parcel is very late", *CHOICES)
    assert "Parcel is late" in own_model.requests[0].text


def test_examples_need_no_model_to_be_loaded_and_kept(new_pool):
    pool = new_pool(dormant=True, models=[])
    learn(pool, TICKETS)
    pool.place.output("snapshot", "loaded")
    pool.place.output("cases", "relabel", pool.place.json("cases")[0]["id"], "billing")
    assert labels(pool) == TICKETS | {"Password lost": "billing"}
    pool.place.output("rollback", "loaded")
    assert pool.place.json("freeze")["frozen"]
    assert labels(pool) == TICKETS


def test_cases_are_searched_relabelled_and_deleted(pool):
    learn(pool, TICKETS)
    assert labels(pool, "search", "PARCEL") == {"Parcel is late": "shipping"}
    assert labels(pool, "--label", "login") == {"Password lost": "login"}
    assert "Cases: 3; these are the newest 2." in pool.place.output("cases", "--limit", 2)
    ids = {case["label"]: case["id"] for case in pool.place.json("cases")}

    assert_one_sentence(pool.place.call("cases", "relabel", ids["login"], "sales"), "choices")
    pool.place.output("cases", "relabel", ids["login"], "billing")
    assert learn(pool, TICKETS)["stored"] == 0  # the old file does not undo that
    assert_one_sentence(pool.place.call("cases", "delete", ids["shipping"], "nothing"), "nothing")
    assert len(labels(pool)) == 3
    pool.place.output("cases", "delete", ids["shipping"])
    assert labels(pool) == {"Charged twice": "billing", "Password lost": "billing"}
    assert not pool.files_with("Parcel is late")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cases.csv", "cases.jsonl"])
def test_export_is_read_back_here_and_in_another_pool(new_pool, pool, name):
    odd = {'=HYPERLINK("x")': "billing", "'+1 is quoted": "login", 'A "b",\nc': "shipping"}
    learn(pool, odd, options=(*CHOICES, "--instruction", "- Route it."))
    schema = {"type": "array", "uniqueItems": True}
    others = [
        {"id": "1", "prompt": "Faults?", "schema": schema, "reference": ["late", "lost"]},
        {"id": "1", "prompt": "Cell?", "reference": "#N/A", "niche": "sheets", "user": "ann"},
    ]
    pool.post("/v1/cases", {"cases": others})
    pool.learn("Answered", choices=["red", "green"], reference="green")
    pool.place.output("cases", "export", name)
    exported = pool.place.folder / name
    if name.endswith("csv"):
        cells = [cell for row in csv.reader(exported.open(encoding="utf-8-sig")) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]

    assert pool.place.json("learn", name)["known"] == 6
    other = new_pool(agents=3)
    assert other.place.json("learn", exported)["stored"] == 6
    ours, theirs = (
        [
            (c["job"], c["label"], c["task"]["prompt"], c["task"]["user"])
            for c in p.place.json("cases")
        ]
        for p in (pool, other)
    )
    assert theirs == ours


def test_edited_export_relabels_its_cases_and_can_be_rolled_back(pool):
    learn(pool, TICKETS)
    task = pool.learn("Answered", choices=["login", "billing"], reference="login")
    pool.place.output("cases", "export", "all.csv")
    exported = pool.place.folder / "all.csv"
    exported.write_text(exported.read_text().replace(',"login",', ',"billing",'))
    assert pool.place.json("learn", "all.csv")["stored"] == 2
    pool.settle(seconds=20)  # sooner than memory looks for unsent grades by itself
    assert labels(pool) == TICKETS | {"Password lost": "billing", "Answered": "billing"}
    assert (task["reward"], pool.result(task["id"])["reward"]) == (1, 0)
    pool.place.output("rollback", "--batch", "all.csv")
    assert labels(pool) == TICKETS | {"Answered": "login"}


def test_export_learned_under_a_new_wording_moves_its_cases_and_under_another_copies_them(pool):
    def asked():
        return sorted((c["task"]["instruction"], c["label"]) for c in pool.place.json("cases"))

    def learn_export(*options):
        stored = pool.place.json("learn", "all.csv", *options)["stored"]
        pool.settle(seconds=20)
        return stored

    choices = sorted(set(TICKETS.values()))
    learn(pool, TICKETS, options=(*CHOICES, "--instruction", "Rout it."))
    pool.learn("Answered", instruction="Rout it.", choices=choices, reference="login")
    before = asked()
    pool.place.output("cases", "export", "all.csv")

    assert [learn_export("--instruction", "Route it.") for _ in range(2)] == [4, 0]
    assert asked() == [("Route it.", label) for _, label in before]
    assert len({case["job"] for case in pool.place.json("cases")}) == 1
    pool.place.output("rollback", "--batch", "all.csv")
    assert asked() == before

    exported = pool.place.folder / "all.csv"
    text = exported.read_text()
    exported.write_text(text.replace(',"login",', ',"sales",'))
    assert learn_export("--choices", "|".join([*choices, "sales"])) == 4
    assert [label for _, label in asked()] == ["billing", "sales", "sales", "shipping"]
    assert pool.get("/v1/cases/" + pool.place.json("cases")[-1]["uid"])["task"]["choices"][3:]
    exported.write_text(text)
    assert learn_export() == 4
    assert asked() == before

    assert learn_export("--instruction", "Which app?", "--choices", "|".join([*choices, *"abcdef"]))
    assert len(asked()) == 8


def test_renamed_and_merged_labels_keep_their_cases_for_the_new_choices(pool):
    learn(pool, TICKETS)
    assert_one_sentence(pool.place.call("labels", "rename", "login", "billing"), "merge")
    assert_one_sentence(pool.place.call("labels", "rename", "sales", "other"), "'sales'")
    pool.place.output("labels", "rename", "login", "account")
    merged = pool.place.json("labels", "merge", "billing", "account")
    assert labels(pool) == TICKETS | dict.fromkeys(("Charged twice", "Password lost"), "account")
    later = pool.learn("Zebra quartz", choices=["account", "shipping"], reference="account")
    assert later["niche"] == merged["niche"]
    assert len({case["job"] for case in pool.place.json("cases")}) == 1
    pool.place.output("rollback", merged["undo"]["name"])
    assert labels(pool) == TICKETS | {"Password lost": "account"}


def test_labels_that_are_no_choices_can_be_renamed_too(pool):
    learn(pool, TICKETS, options=("--niche", "tickets"))
    pool.place.output("labels", "rename", "login", "account")
    assert labels(pool) == TICKETS | {"Password lost": "account"}


def test_rollback_undoes_one_file_and_keeps_the_rest(pool):
    monday = learn(pool, TICKETS)["batch"]
    tuesday = learn(pool, {"Refund me": "billing"})["batch"]  # under the same name
    task = pool.learn("Answered", choices=["red", "green"])["id"]
    write(pool, "fixes.csv", [(task, "green")], ("id", "reference"))
    fixes = pool.place.json("feedback", "--file", "fixes.csv")["batch"]
    assert [one["name"] for one in pool.place.json("batches")] == [monday, tuesday, fixes]
    assert_one_sentence(pool.place.call("rollback", "--batch", "tickets.csv"), monday, tuesday)

    undo = pool.place.json("rollback", "--batch", monday)["undo"]["name"]
    assert labels(pool) == {"Refund me": "billing", "Answered": "green"}
    pool.place.output("rollback", "--batch", "fixes.csv")
    assert labels(pool) == labels(pool, "--batch", "tickets.csv") == {"Refund me": "billing"}
    pool.place.output("rollback", undo)
    assert len(labels(pool)) == 5

    pool.place.output("snapshots", "--delete", undo)
    assert undo not in [one["name"] for one in pool.place.json("snapshots")]
    assert len(labels(pool)) == 5


def test_file_is_fitted_once_after_its_last_rows_however_few_they_are(pool, monkeypatch):
    fitted, prepare = [], Advisor.prepare

    async def counting(self, spec):
        await prepare(self, spec)
        fitted.append(await self._memory.search(lambda _, index: index.jobs.get(key_of(spec))))

    monkeypatch.setattr(Advisor, "prepare", counting)
    monkeypatch.setattr("evomesh.batch.examples.ROWS_AT_ONCE", 12)
    learn(pool, {f"Parcel {n} is late": "shipping" for n in range(25)})
    [job] = fitted
    assert (job.is_ready, job.unread, job.record.changes) == (True, {}, 0)
