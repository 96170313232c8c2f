"""Replays real models' recorded answers through a whole pool, on default settings.

python -m tests.benchmarks.cascade [--streams claude,o1,mmlu,one] [--seeds 100,101] [--thrift 0]

It sets the late part of each stream against the best model alone, asked once with the pool's own
prompt. All spending counts. Four characters are a token, at the prices of `recordings`. A recording
cannot read examples, revise an answer or learn a lesson, so words are counted in place of the
embedder. Seeds under 100 were used in tuning.
"""

import json
import re
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import fmean

from evomesh.config.endpoint import Price
from evomesh.grading.expectation import answer_form
from evomesh.messages.briefing import PromptMemory
from evomesh.messages.work import TaskSpec
from evomesh.task import Result, Task
from evomesh_agents.prompting import compose
from evomesh_compare.findings.calibration import judge_confidence
from tests.benchmarks.comparing import report
from tests.benchmarks.recordings import STREAMS, best_model, is_right, options, price_of, shuffled
from tests.support.local_pool import LocalPool
from tests.support.scripted_model import ScriptedModel, completion
from tests.support.scripts import filled

IN_FLIGHT = 16
LESSON = "Read the question twice, and check each step of the working before you answer."


class Replay:
    """As a critic it accepts its own answer, and as an anchor it picks it."""

    def __init__(self, records):
        self._by_opening = {}
        for record in records:
            self._by_opening.setdefault(record["prompt"][:20], []).append(record)

    def __call__(self, request):
        text, record = request.last_user, None
        for one in self._by_opening.get(text[:20], ()):
            if text.startswith(one["prompt"]):
                record = max(record or one, one, key=lambda r: len(r["prompt"]))
        own = record["models"][request.model] if record else {"answer": None, "characters": 40}
        if "accept" in request.fields:
            return {"critique": LESSON, "accept": stated(text) == own["answer"]}
        if "best" in request.fields:
            shown = list(map(stated, re.split(r"Candidate \d+:", text)[1:]))
            return {"best": shown.index(own["answer"]) + 1 if own["answer"] in shown else 1}
        if request.fields - {"answer"}:
            return filled(request.schema, LESSON)
        if request.fields:
            reply = json.dumps({"answer": own["answer"]})
        else:
            reply = f"{'so ' * (own['characters'] // 3)}\nAnswer: {own['answer'] or request.model}"
        return completion(reply, usage=(len(request.text) // 4, own["characters"] // 4))


def stated(reply):
    found = re.findall(r'Answer: (.+)|"answer": "(\w+)"', reply)
    return "".join(found[-1]) if found else reply


def task_of(record):
    form = {"choices": record["choices"]} if "choices" in record else {"grader": "exact"}
    return {name: record[name] for name in ("prompt", "niche", "reference")} | form


def one_call(record, model):
    """Gives the tokens in and out, with nothing in the prompt but the task."""
    form = answer_form(Task(**task_of(record)))
    spec = TaskSpec(id="bare", niche="", prompt=record["prompt"], form=form)
    prompt = "\n".join(m.content for m in compose(spec, PromptMemory(), [], "", answering=True))
    return len(prompt) // 4, record["models"][model]["characters"] // 4


def feed(pool, records):
    """Gives the results, and all that learning has spent by their end."""
    file = pool.place.write_tasks(list(map(task_of, records)), f"{records[0]['id']}.jsonl")
    # Some recordings hold no answer, so a task may fail. It counts as wrong.
    printed = pool.place.call("run", file, "--concurrency", IN_FLIGHT).stdout
    pool.settle(300)
    return list(map(Result.model_validate_json, printed.splitlines())), pool.get("/v1/learning")


def measure(records, stream, **settings):
    late, best = records[-round(stream.late * len(records)) :], best_model(records, stream)
    with ScriptedModel(Replay(records), name=None) as model, tempfile.TemporaryDirectory() as home:
        entries = [
            {"name": name, "model": name, "base_url": model.url, "price": price_of(name)}
            for name in sorted(stream.models.split())
        ]
        with LocalPool(Path(home), model, models=entries, **settings) as pool:
            _, before = feed(pool, records[: -len(late)])
            results, after = feed(pool, late)
            agents = pool.agents().values()
    accuracy = fmean(
        stated(result.answer or "") == record["reference"]
        for result, record in zip(results, late, strict=True)
    )
    alone = [one_call(record, best) for record in late]
    cost = sum(Price(**price_of(best)).of(*call) for call in alone)
    learning = {name: after[name] - before[name] for name in ("cost", "tokens")}
    tokens = sum(result.tokens.total for result in results) + learning["tokens"]
    return {
        "accuracy": accuracy,
        "lead": accuracy - fmean(is_right(record, best) for record in late),
        "cost": (sum(result.cost for result in results) + learning["cost"]) / cost,
        "cost_of_learning": learning["cost"] / cost,
        "tokens": tokens / sum(map(sum, alone)),
        **dict(judge_confidence(results) or {}),
        "ways": Counter(f"{r.structure} of {len(r.team)}" for r in results),
        "lifecycle": Counter(step["operator"] for a in agents for step in a["lineage"]),
        "not_active": sum(agent["state"] != "active" for agent in agents),
    }


if __name__ == "__main__":
    given = options(__doc__).parse_args()
    for name in given.streams:
        for seed in given.seeds:
            began, stream = time.process_time(), STREAMS[name]
            records = shuffled(given.data, stream, seed)
            figures = measure(records, stream, seed=seed, thrift=given.thrift)
            rounded = {n: round(f, 3) if isinstance(f, float) else f for n, f in figures.items()}
            report(
                stream=name, seed=seed, **rounded, cpu_seconds=round(time.process_time() - began)
            )
