"""GeoQuery on a real model: `learn` the training split, then ask the test split, one at a time.

python -m tests.benchmarks.geoquery --url URL --model NAME [--arms ARM ...] [--tasks N]

The model runs at temperature 0, and its replies are kept in --out, so arms share identical calls.
The pool gets no grades, and its check only runs the query. An answer is right if it gives the
reference's set of rows. Tasks are drawn from each template in turn, and averaged by template.
"""

import json
import re
import shutil
import sqlite3
import time
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import replace
from itertools import chain, zip_longest
from statistics import fmean

from evomesh.config.settings import Settings
from evomesh.stats.intervals import paired_difference
from evomesh_compare.arms import arm_named
from evomesh_compare.variables import variables_for
from tests.benchmarks.comparing import options, report
from tests.benchmarks.recorder import Recorder
from tests.support.pools import Workplace
from tests.support.scripted_model import Raw, ScriptedModel
from tests.support.web_server import WebServer

BASELINE, ONE_AGENT, POOL = "nearest-three", arm_named("own-memory"), arm_named("default")
# `as-many-tokens` comes last, since its number of cases follows from what `default` spent.
ARMS = {BASELINE: ONE_AGENT, "default": POOL, "no-check": POOL, "as-many-tokens": ONE_AGENT}
QUERY_SECONDS = 5


def rows_of(database, answer):
    fenced = re.search(r"```(?:sql)?(.*?)```", answer, re.DOTALL | re.IGNORECASE)
    deadline = time.monotonic() + QUERY_SECONDS
    with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)) as reader:
        reader.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        reader.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        return sorted(set(map(repr, reader.execute(fenced[1] if fenced else answer))))


def run_query(database, answer):
    try:
        rows = rows_of(database, answer)
    except sqlite3.Error as error:
        return {"reward": 0, "detail": f"The query fails: {error}."}
    return {"reward": bool(rows), "detail": "The query finds nothing.", "value": rows}


def instruction(database):
    with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)) as reader:
        tables = reader.execute(
            "SELECT t.name || '(' || group_concat(c.name, ', ') || ')' FROM sqlite_master t, "
            "pragma_table_info(t.name) c WHERE t.type = 'table' GROUP BY t.name"
        )
        schema = "\n".join(table for (table,) in tables)
    return f"Write one SQLite query that answers the question. Reply with the query only.\n{schema}"


def read(file, count):
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    by_template = defaultdict(list)
    for row in rows:
        if row["split"] == "test":
            by_template[row["template"]].append(row)
    tests = list(filter(None, chain(*zip_longest(*by_template.values()))))
    return [row for row in rows if row["split"] == "train"], tests[:count]


def results_of(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def tokens_of(folder):
    return fmean(r["tokens"]["prompt"] + r["tokens"]["completion"] for r in results_of(folder))


def cases_to_match(out, cases):
    """Gives the number of cases with which one agent spends at least what the pool did."""
    each = fmean(len(row["question"] + row["sql"]) for row in cases) / 4
    return 4 + max(0, int((tokens_of(out / "default") - tokens_of(out / BASELINE)) / each))


def workplace(folder, arm, url, model, check):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    entry = {"name": model, "model": model, "base_url": url, "temperature": 0, "max_tokens": 300}
    graders = json.dumps({"runs": {"url": check}})
    place = Workplace(folder, models=json.dumps([entry]), graders=graders)
    place.env |= variables_for(arm, 0, Settings(models=[entry]))
    return place


def run(place, database, cases, tasks, tune):
    job = {"instruction": instruction(database)}
    job |= {"check": "runs"} if place.folder.name == "default" else {}
    with place.up() as pool, (place.folder / "results.jsonl").open("w", buffering=1) as kept:
        pool.http.put("/v1/jobs/geo", json=job).raise_for_status()
        loaded = [{"prompt": row["question"], "reference": row["sql"]} for row in cases]
        place.output("learn", place.write_tasks(loaded), "--job", "geo")
        if tune:
            with place.start("jobs", "tune", "geo", "--tokens", str(tune)) as tuning:
                print(*tuning.communicate())
                assert tuning.returncode == 0
        for number, task in enumerate(tasks):
            task_id = pool.submit(task["question"], job="geo", id=f"t{number}")
            while (result := pool.result(task_id))["status"] not in ("done", "failed"):
                pass  # each request waits for over a minute
            rows = run_query(database, result["answer"] or "").get("value")
            scored = {"right": rows == rows_of(database, task["sql"]), "template": task["template"]}
            print(json.dumps(result | scored), file=kept)
            pool.settle(900)
        return pool.get("/v1/learning")["tokens"]


def by_template(folder):
    found = defaultdict(list)
    for result in results_of(folder):
        found[result["template"]].append(result["right"])
    return {template: fmean(rights) for template, rights in found.items()}


def summarise(out, name, **figures):
    own = by_template(out / name)
    others = [arm for arm in ARMS if arm != name and (out / arm / "results.jsonl").exists()]
    report(
        arm=name,
        templates=len(own),
        right_by_template=round(fmean(own.values()), 3),
        points_over={arm: paired_difference([own], [by_template(out / arm)]) for arm in others},
        answering_tokens=round(tokens_of(out / name)),
        times_baseline=round(tokens_of(out / name) / tokens_of(out / BASELINE), 2),
        paths=Counter(result["path"] for result in results_of(out / name)),
        **figures,
    )


if __name__ == "__main__":
    parser = options(__doc__, "geoquery", tasks=None)
    parser.add_argument("--url", required=True, help="such as http://127.0.0.1:8080/v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--arms", nargs="+", default=list(ARMS), choices=ARMS, help="in this order")
    parser.add_argument("--tune", type=int, default=0, help="tokens for the pools' `jobs tune`")
    given = parser.parse_args()
    cases, tasks = read(given.data / "geoquery.jsonl", given.tasks)
    database, out = given.data / "geoquery.sqlite", given.out.absolute()
    out.mkdir(parents=True, exist_ok=True)
    with (
        ScriptedModel(Recorder(given.url, out / "replies.jsonl"), name=given.model) as door,
        WebServer(lambda request: Raw(200, run_query(database, request.body["answer"]))) as check,
    ):
        for name in given.arms:
            arm, shown = ARMS[name], cases_to_match(out, cases) if name == "as-many-tokens" else 3
            if arm.alone:
                room = {"memory.k": shown, "memory.prompt_characters": 1000 * shown}
                arm = replace(arm, settings={**arm.settings, **room})
            place = workplace(out / name, arm, door.url, given.model, check.url)
            learning = run(place, database, cases, tasks, 0 if arm.alone else given.tune)
            summarise(out, name, cases_shown=shown, learning_tokens=learning)
