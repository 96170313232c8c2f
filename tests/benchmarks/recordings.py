"""What real models answered, the prices assumed for them, and the pools that are made of them."""

import argparse
import json
from pathlib import Path
from random import Random
from typing import NamedTuple

from evomesh.config.settings import Settings
from evomesh.text import sha256_hex
from tests.support.datasets import FOLDER

PRICES = {
    "o1-mini": (3, 12),
    "claude-3.5-sonnet": (3, 15),
    "gpt-4o": (2.5, 10),
    "gemini-1.5-pro-002": (1.25, 5),
    "llama-3.1-70b": (0.35, 0.4),
    "gpt-4o-mini": (0.15, 0.6),
    "deepseek-v2.5": (0.14, 0.28),
    "deepseek-coder-v2": (0.14, 0.28),
    "gemini-1.5-flash": (0.075, 0.3),
    "gemini-1.5-flash-002": (0.075, 0.3),
    "llama-3.1-8b": (0.05, 0.08),
}


class Stream(NamedTuple):
    file: str
    models: str
    tasks: int = 3000
    late: float = 1 / 2  # the last part, which is scored


STREAMS = {
    "claude": Stream(
        "zeroeval", "claude-3.5-sonnet gpt-4o gpt-4o-mini deepseek-v2.5 gemini-1.5-flash"
    ),
    "o1": Stream("zeroeval", "o1-mini gpt-4o gpt-4o-mini deepseek-v2.5 llama-3.1-8b"),
    "mmlu": Stream(
        "mmlu_pro",
        "gemini-1.5-pro-002 gemini-1.5-flash-002 deepseek-coder-v2 llama-3.1-70b llama-3.1-8b",
    ),
    "pair": Stream("zeroeval", "gpt-4o gpt-4o-mini"),
    "one": Stream("zeroeval", "gpt-4o", 900, 1 / 3),
    "one-mmlu": Stream("mmlu_pro", "llama-3.1-70b", 900, 1 / 3),
}


def options(description):
    def numbers(text):
        return list(map(int, text.split(",")))

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=FOLDER, help="the task sets' folder")
    parser.add_argument("--streams", type=lambda text: text.split(","), default=list(STREAMS))
    parser.add_argument("--seeds", type=numbers, default="100,101,102,103,104")
    parser.add_argument("--thrift", type=float, default=Settings().thrift)
    return parser


def shuffled(folder, stream, seed):
    with (folder / "recorded" / f"{stream.file}.jsonl").open(encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines]
    records = [record if "choices" in record else _with_digests(record) for record in records]
    return Random(seed).sample(records, min(stream.tasks, len(records)))


def _with_digests(record):
    """A recorded answer is right only if it equals the reference. The pool's reader and grader pass
    over case, spaces and full stops, so each answer is replaced by a word that has none."""

    def digest(answer):
        return None if answer is None else f"x{sha256_hex(answer.strip())[:8]}"

    models = {m: own | {"answer": digest(own["answer"])} for m, own in record["models"].items()}
    return record | {"reference": digest(record["reference"]), "models": models}


def price_of(model):
    return dict(zip(("input", "output"), PRICES[model], strict=True))


def is_right(record, model):
    return record["models"][model]["answer"] == record["reference"]


def best_model(records, stream):
    return max(stream.models.split(), key=lambda model: sum(is_right(r, model) for r in records))
