"""Whether a real model calls a tool: it is asked for orders' records, which only the tool knows.

python -m tests.benchmarks.tool_call --url URL --model NAME
"""

import json

from evomesh_compare.arms import arm_named
from tests.benchmarks import real_model
from tests.benchmarks.comparing import report
from tests.support.tool_server import HttpToolServer


def main():
    given = real_model.options(__doc__, "tool_call", tasks=8).parse_args()
    orders, out = [str(48213 + 1117 * n) for n in range(given.tasks)], given.out.absolute()
    with real_model.recorded(given, out) as door, HttpToolServer() as shop:
        tools = json.dumps({"shop": {"url": shop.url}})
        place = real_model.workplace(out / "pool", arm_named("default"), door, tools=tools)
        with place.up() as pool:
            tasks = [{"prompt": f"What is the record number of order {one}?"} for one in orders]
            results = real_model.answer_all(pool, tasks, given.at_once)
    real_model.keep_results(out / "pool", results)
    answers = zip(orders, (result["answer"] or "" for result in results), strict=True)
    right = sum(order[::-1] in answer for order, answer in answers)  # as the tool numbers them
    report(tasks=len(results), right=right, tool_calls=len(shop.calls))


if __name__ == "__main__":
    main()
