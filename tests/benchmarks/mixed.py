"""Mathematics, code and reading in one stream, on a real model: by default the embedded one.

python -m tests.benchmarks.mixed [--draw N] [--tasks N] [--sets ...] [options of evomesh compare]

The target: the pool is not behind one agent by more than chance.
"""

import random

from evomesh_compare.streams import read_data_set
from tests.benchmarks.comparing import compare, options, report

FILES = {
    "gsm8k": "gsm8k_test.jsonl",
    "math": "math500_level45.jsonl",
    "humaneval": "humaneval.jsonl",
    "mbpp": "mbpp_sanitized.jsonl",
    "drop": "drop_dev.jsonl",
    "hotpotqa": "hotpotqa_distractor.jsonl",
}


def draw_tasks(seed, count, sets, folder):
    """As many of each set, shuffled together."""
    dice = random.Random(seed)
    each = [dice.sample(read_data_set(s, folder / FILES[s]), count // len(sets)) for s in sets]
    tasks = [task for drawn in each for task in drawn]
    return dice.sample(tasks, len(tasks))


if __name__ == "__main__":
    parser = options(__doc__, "mixed", tasks=30)
    parser.add_argument("--draw", type=int, default=1, help="the seed that picks the tasks")
    parser.add_argument("--sets", nargs="+", choices=FILES, default=["gsm8k", "mbpp", "drop"])
    given, rest = parser.parse_known_args()
    stream = draw_tasks(given.draw, given.tasks, given.sets, given.data)
    arms = ("--arms", "one-agent,default")
    leads = compare(given.out / f"draw-{given.draw}", stream, *arms, *rest).verdict.leads
    if lead := leads.get("one-agent"):
        report(points_over_one_agent=str(lead), target_met=lead.high >= 0)
