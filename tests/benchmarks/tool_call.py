"""Whether a real model calls a tool: it is asked for orders' drivers, which only a database knows.

python -m tests.benchmarks.tool_call --url URL --model NAME
"""

import json
import sqlite3
from contextlib import closing

from evomesh_compare.arms import arm_named
from tests.benchmarks import real_model
from tests.benchmarks.comparing import report
from tests.support.tool_server import HttpToolServer

DRIVERS = dict(enumerate(("Okafor", "Lindqvist", "Tanaka", "Moreau", "Silva", "Novak"), 4101))
INSTRUCTION = "Answer with the tool query, which runs SQL on the table orders(id, driver)."


def rows_of(query):
    with closing(sqlite3.connect(":memory:")) as database:
        database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        database.execute("CREATE TABLE orders(id INTEGER, driver)")
        database.executemany("INSERT INTO orders VALUES (?, ?)", DRIVERS.items())
        return database.execute(query).fetchall()


def main():
    given = real_model.options(__doc__, "tool_call", tasks=len(DRIVERS)).parse_args()
    orders, out = list(DRIVERS)[: given.tasks], given.out.absolute()
    tasks = [{"instruction": INSTRUCTION, "prompt": f"Who drives order {n}?"} for n in orders]
    with real_model.recorded(given, out) as door, HttpToolServer(rows_of, has_shop=False) as shop:
        tools = json.dumps({"shop": {"url": shop.url}})
        place = real_model.workplace(out / "pool", arm_named("default"), door, tools=tools)
        with place.up() as pool:
            results = real_model.answer_all(pool, tasks, given.at_once)
    real_model.keep_results(out / "pool", results)
    answers = zip(orders, (result["answer"] or "" for result in results), strict=True)
    report(tasks=len(results), right=sum(DRIVERS[order] in answer for order, answer in answers))


if __name__ == "__main__":
    main()
