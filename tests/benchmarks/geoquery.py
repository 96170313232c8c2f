"""GeoQuery on a real model: `learn` the training split, and then ask the test split.

python -m tests.benchmarks.geoquery --url URL --model NAME [--arms ARM ...] [--tasks N]

The pool gets no grades, and its check only runs the query. An answer is right if it gives the
reference's set of rows. Tasks are drawn from each template in turn, and averaged by template.
The arm `gepa` needs `uv sync --group peers`.
"""

import json
import re
import sqlite3
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest
from random import Random
from statistics import fmean

import openai

from evomesh.stats.intervals import paired_difference
from evomesh_compare.arms import arm_named
from tests.benchmarks import real_model
from tests.benchmarks.comparing import report
from tests.benchmarks.real_model import results_of, tokens_of
from tests.support.scripted_model import Raw
from tests.support.web_server import WebServer

BASELINE = "nearest-three"
# `as-many-tokens` comes after `default`, since its number of cases follows from what that spent.
ARMS = (BASELINE, "default", "no-check", "as-many-tokens", "written-playbook", "gepa")
QUERY_SECONDS = 5
LEARNING_CALLS, VALIDATION_CASES = 300, 30
# A large model wrote these, from 70 of the training cases.
PLAYBOOK = """Write names in lower case, select one column, and never filter on country_name.
river has no state_name: use river.traverse. The neighbours of a state are border_info.border.
A major city has population > 150000, a major river length > 750, and a major lake area > 750.
A state's size is its area, and a city's its population. A state's people are state.population.
Highest and lowest points are in highlow. A capital's population is in city, by city_name.
Do not join. Nest with IN (SELECT ...), and find an extreme with ORDER BY ... LIMIT 1."""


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


def cases_to_match(out, cases):
    """Gives the number of cases with which one agent spends at least what the pool did."""
    pool, one = (tokens_of(results_of(out / arm)) for arm in ("default", BASELINE))
    each = fmean(len(row["question"] + row["sql"]) for row in cases) / 2.5
    return 4 + max(0, int((pool - one) / each))


def by_pool(name, given, door, check, cases, tasks):
    out, arm = given.out.absolute(), arm_named("default")
    if name in (BASELINE, "as-many-tokens"):
        arm, shown = arm_named("own-memory"), 3 if name == BASELINE else cases_to_match(out, cases)
        room = {"memory.k": shown, "memory.prompt_characters": 1000 * shown}
        arm = replace(arm, settings={**arm.settings, **room})
    graders = json.dumps({"runs": {"url": check.url}})
    place = real_model.workplace(out / name, arm, door, max_tokens=300, graders=graders)
    job = {"instruction": instruction(given.data / "geoquery.sqlite")}
    job |= {} if arm.alone or name == "no-check" else {"check": "runs"}
    with place.up() as pool:
        pool.http.put("/v1/jobs/geo", json=job).raise_for_status()
        loaded = [{"prompt": row["question"], "reference": row["sql"]} for row in cases]
        place.output("learn", place.write_tasks(loaded), "--job", "geo")
        if name == "written-playbook":
            pool.post("/v1/lessons", {"text": PLAYBOOK.replace("\n", "\n- ")})
        if given.tune and not arm.alone:
            print(place.output("jobs", "tune", "geo", "--tokens", given.tune))
        asked = [{"prompt": task["question"], "job": "geo"} for task in tasks]
        return real_model.answer_all(pool, asked, given.at_once)


def by_gepa(given, door, cases, tasks):
    """Has it rewrite the instruction, with the same model to answer and to reflect."""
    import gepa
    from gepa.adapters.default_adapter.default_adapter import DefaultAdapter, EvaluationResult

    database = given.data / "geoquery.sqlite"
    client = openai.OpenAI(base_url=door.url, api_key="none", timeout=real_model.PATIENCE)

    def ask(messages, max_tokens=300):
        reply = client.chat.completions.create(
            model=door.name, messages=messages, temperature=0, max_tokens=max_tokens
        )
        tokens = {"prompt": reply.usage.prompt_tokens, "completion": reply.usage.completion_tokens}
        return {"answer": reply.choices[0].message.content, "tokens": tokens, "path": "solo"}

    def answers(text, questions):
        system = {"role": "system", "content": text}
        with ThreadPoolExecutor(given.at_once) as threads:
            asked = ([system, {"role": "user", "content": one}] for one in questions)
            return list(threads.map(ask, asked))

    class AtOnce(DefaultAdapter):
        def evaluate(self, batch, candidate, capture_traces=False):
            answers(candidate["instruction"], [case["input"] for case in batch])  # now recorded
            return super().evaluate(batch, candidate, capture_traces)

    def judge(case, answer):
        ran = run_query(database, answer)
        if ran.get("value") == rows_of(database, case["answer"]):
            return EvaluationResult(1.0, "It is right.")
        said = "It gives other rows." if ran["reward"] else ran["detail"]
        return EvaluationResult(0.0, f"{said} The right query: {case['answer']}")

    drawn = [{"input": row["question"], "answer": row["sql"]} for row in cases]
    Random(0).shuffle(drawn)
    found = gepa.optimize(
        {"instruction": instruction(database)},
        trainset=drawn[VALIDATION_CASES:],
        valset=drawn[:VALIDATION_CASES],
        adapter=AtOnce(lambda messages: ask(messages)["answer"], judge),
        reflection_lm=lambda prompt: ask([{"role": "user", "content": prompt}], 600)["answer"],
        max_metric_calls=given.learning_calls,
    )
    return answers(found.best_candidate["instruction"], [task["question"] for task in tasks])


def by_template(results):
    found = defaultdict(list)
    for result in results:
        found[result["template"]].append(result["right"])
    return {template: fmean(rights) for template, rights in found.items()}


def summarise(out, name):
    arms = {arm: results for arm in ARMS if (results := results_of(out / arm))}
    own, rights = arms[name], {arm: [by_template(results)] for arm, results in arms.items()}
    report(
        arm=name,
        templates=len(by_template(own)),
        right_by_template=round(fmean(by_template(own).values()), 3),
        points_over={a: paired_difference(rights[name], rights[a]) for a in arms if a != name},
        answering_tokens=round(tokens_of(own)),
        times_baseline=round(tokens_of(own) / tokens_of(arms[BASELINE]), 2),
        paths=Counter(result["path"] for result in own),
    )


def main():
    parser = real_model.options(__doc__, "geoquery", tasks=None)
    parser.add_argument("--arms", nargs="+", default=ARMS, choices=ARMS, help="in this order")
    parser.add_argument("--tune", type=int, default=0, help="tokens for the pools' `jobs tune`")
    parser.add_argument("--learning-calls", type=int, default=LEARNING_CALLS, help="for `gepa`")
    given = parser.parse_args()
    cases, tasks = read(given.data / "geoquery.jsonl", given.tasks)
    database, out = given.data / "geoquery.sqlite", given.out.absolute()

    def scored(result, task):
        rows = run_query(database, result["answer"] or "").get("value")
        right = rows == rows_of(database, task["sql"])
        return result | {"right": right, "template": task["template"]}

    with (
        real_model.recorded(given, out) as door,
        WebServer(lambda request: Raw(200, run_query(database, request.body["answer"]))) as check,
    ):
        for name in given.arms:
            run = (
                partial(by_gepa, given, door)
                if name == "gepa"
                else partial(by_pool, name, given, door, check)
            )
            real_model.keep_results(out / name, map(scored, run(cases, tasks), tasks))
            summarise(out, name)


if __name__ == "__main__":
    main()
