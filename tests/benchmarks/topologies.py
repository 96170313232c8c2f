"""Meta-SAG's table and its ablations, on four real models' recorded GSM8K answers.

python -m tests.benchmarks.topologies [--draws 1 2 3] [--fault F] [options of evomesh compare]

Each draw deals the four models to twenty places in the graph, makes five agents faulty, and orders
the tasks. Every arm runs once with all agents sound, and once with those five faulty throughout.
A recording cannot learn, so learning is off: competence picks the teams, and they vote. Tasks go
one at a time, and each waits for the meta-agent, which a replay would otherwise outrun.

propagation  the share of tasks in which a faulty agent's message reached a sound agent
edges        the mean number that the broker allowed, read as tasks ended

The meta-agent proposes nothing, so the fixed rules decide, unless --meta-model names a real model.
Only then do fixed-rules and no-validation say anything about a model's proposals.
"""

import random
from statistics import fmean

from evomesh.stats.intervals import paired_difference
from evomesh_compare.arms import SHAPES
from evomesh_compare.journal import Journal
from evomesh_compare.variables import in_force
from evomesh_launcher.attach import consult
from tests.benchmarks.comparing import compare, options, report
from tests.benchmarks.replay import MODELS, Replay, read_recordings, task_of
from tests.support.fault_world import POISON
from tests.support.scripted_model import ScriptedModel, error
from tests.support.scripts import models_toml

ARMS = (*SHAPES, "default", "no-evaluation", "fixed-rules", "no-validation")
FAULTY = "faulty"


class FaultyReplay(Replay):
    def __init__(self, recordings, fault):
        super().__init__(recordings)
        self._fault = fault

    def __call__(self, request):
        if request.model.endswith(FAULTY) and self._fault != "wrong":
            return "<<garbled>>" if self._fault == "malformed" else error(500, "Out of order.")
        return super().__call__(request)

    def solution(self, model, recording):
        if model.endswith(FAULTY):
            return f"It is always the same.\nA: {POISON}"
        return super().solution(model, recording)


def roster(draw, with_faults):
    """An entry for each agent, so that a fault says nothing of the others on its model."""
    dice = random.Random(draw)
    models, faulty = dice.sample(MODELS * 5, 20), dice.sample(range(20), 5)
    marks = [FAULTY if with_faults and place in faulty else "sound" for place in range(20)]
    return {f"{model}/{place}-{marks[place]}": 1 for place, model in enumerate(models)}


def propagation(run_folder):
    results = [entry.result for entry in Journal(run_folder).finished().entries]

    async def read_traces(client):
        faulty = {agent.id for agent in await client.agents() if agent.model.endswith(FAULTY)}
        traces = [await client.trace(result.id) for result in results]
        return fmean(
            any(e.kind == "message" and e.agent in faulty and e.to not in faulty for e in trace)
            for trace in traces
        )

    with in_force({"EVOMESH_HOME": str(run_folder / "home")}):
        return consult(read_traces)


def measure(given, rest, url, tasks, draw, with_faults):
    folder = given.out / f"draw-{draw}-{given.fault if with_faults else 'sound'}"
    toml = 'lifecycle.every = 0\nmeta.model = "meta"\n'
    toml += models_toml(url, **roster(draw, with_faults))
    toml += f'[[models]]\nname = "meta"\nagents = 0\nmodel = "{given.meta_model or MODELS[0]}"\n'
    toml += f'base_url = "{given.meta_url if given.meta_model else url}"\n'
    arms = ",".join(f"{arm}+no-learning" for arm in given.arms)
    usual = ("--arms", arms, "--seeds", str(draw), "--concurrency", "1", "--keep")
    # A replayed task takes milliseconds, so with the usual five minutes no edge would expire.
    comparison = compare(folder, tasks, *usual, *rest, toml=toml, edge_idle_seconds=1)
    scores = dict(zip(given.arms, comparison.scores, strict=True))
    homes = {arm: folder / score.courses[0].folder for arm, score in scores.items()}
    return scores, {arm: propagation(homes[arm]) for arm in homes if with_faults}


def summarise(sound, faulty, spread):
    def mean(draws, arm, measure):
        return round(fmean(getattr(scores[arm], measure) for scores in draws), 3)

    def behind_default(draws, arm):
        pair = [[scores[name].rewards[0] for scores in draws] for name in ("default", arm)]
        return str(paired_difference(*pair))

    for arm in sound[0]:
        compared = arm != "default" and "default" in sound[0]
        report(
            arm=arm,
            success=mean(sound, arm, "accuracy"),
            with_faults=mean(faulty, arm, "accuracy"),
            propagation=round(fmean(shares[arm] for shares in spread), 3),
            edges=[mean(draws, arm, "edges") for draws in (sound, faulty)],
            default_leads_by=[behind_default(d, arm) for d in (sound, faulty) if compared],
        )


if __name__ == "__main__":
    parser = options(__doc__, "topologies", tasks=200)
    parser.add_argument("--draws", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=ARMS)
    parser.add_argument("--fault", choices=("wrong", "malformed", "errors"), default="wrong")
    parser.add_argument("--meta-model", help="a real model for the meta-agent")
    parser.add_argument("--meta-url", default="http://127.0.0.1:8000/v1")
    parser.add_argument(
        "--port", type=int, default=0, help="fix the replay's, to be able to resume"
    )
    arguments, others = parser.parse_known_args()
    records = read_recordings(arguments.data, arguments.tasks)
    stream, replay = list(map(task_of, records)), FaultyReplay(records, arguments.fault)
    with ScriptedModel(replay, name=None, port=arguments.port) as endpoint:
        without, with_faults = (
            [measure(arguments, others, endpoint.url, stream, d, faults) for d in arguments.draws]
            for faults in (False, True)
        )
    summarise([scores for scores, _ in without], *zip(*with_faults, strict=True))
