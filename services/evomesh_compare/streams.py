"""EvoChamber's three streams, from the data sets' files."""

import json
from pathlib import Path

from evomesh.errors import UserError
from evomesh.local_files.cache_dir import announce
from evomesh_compare.data_sets import DATA_SETS, TESTS_CUT, Fields

# Each stream's sets in order, and how many tasks it takes of each. None: all.
STREAMS: dict[str, dict[str, int | None]] = {
    "math": {"math": None, "aime": None},
    "code": {"mbppplus": None, "codecontests": None},
    "aflow": dict.fromkeys(("gsm8k", "hotpotqa", "mbpp", "math", "humaneval", "drop"), 100),
}
HARD_LEVELS = ("4", "5")


def read_stream(name: str, folder: Path) -> list[Fields]:
    if name not in STREAMS:
        raise UserError(f"{name[:50]!r} is not one of the streams {', '.join(STREAMS)}.")
    tasks = [
        task
        for data_set, count in STREAMS[name].items()
        for task in read_data_set(data_set, folder / f"{data_set}.jsonl")[:count]
    ]
    if cut := sum(task.get("tags") == [TESTS_CUT] for task in tasks):
        announce(f"{name}: {cut} tasks have more tests than a task can hold, and keep only some.")
    return tasks


def read_data_set(name: str, path: Path) -> list[Fields]:
    """Reads a data set as tasks, whose niche is the set. Of MATH, only the hard levels count."""
    tasks, number = [], 0
    try:
        # Not as a task file: one record of CodeContests can take megabytes.
        with path.open("rb") as lines:
            for line in lines:
                number += 1
                if line.strip():
                    record = json.loads(line)
                    if name != "math" or str(record["level"]).endswith(HARD_LEVELS):
                        tasks.append(DATA_SETS[name](record) | {"niche": name})
    except OSError as error:
        raise UserError(f"Cannot read {path} ({error.strerror}).") from error
    except KeyError as error:
        raise UserError(f"{path}, line {number}: it lacks the field {error}.") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise UserError(f"{path}, line {number}: not a record of {name} ({error}).") from error
    return tasks
