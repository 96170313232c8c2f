"""Compares formulas with math-verify, in a worker process, since some never finish."""

import asyncio
import logging
import multiprocessing
import re
import signal
from functools import cache
from typing import Any, cast

from pebble import ProcessExpired, ProcessPool

CPU_SECONDS = 5
WALL_SECONDS = 60

_AS_LATEX = (
    (r"(?<!\\)\$|\\[()]", ""),
    (r"\*\*", "^"),
    (r"(?:(?<![\\a-z])sqrt|√) ?(?:\(([^()]*)\)|(\d+|[a-z]\b))", r"\\sqrt{\1\2}"),
    (r"(?<![\\a-z])pi\b|π", r"\\pi "),
    (r"(?<![\\a-z])inf(?:inity)?\b|∞", r"\\infty "),
    (r"\^(-?\d+)|\^\(([^()]*)\)", r"^{\1\2}"),
    (r"^(-?\d+) (\d+)/(\d+)$", r"\1\\frac{\2}{\3}"),
    (r",? (?:and|or) ", ", "),
    ("\N{MINUS SIGN}", "-"),
    ("\N{MULTIPLICATION SIGN}", r"\\times "),
    ("\N{UNION}", r"\\cup "),
    ("±", r"\\pm "),
    ("°", r"^\\circ"),
    ("²", "^2"),
    ("³", "^3"),
)


async def equivalent(reference: str, answer: str) -> bool:
    """Tells whether two formulas are equal. Running out of time or memory is a mismatch."""
    if not _pool().active:  # a pool whose idle worker was killed stays broken
        _pool.cache_clear()
    comparison = _pool().schedule(_verify, (reference, answer), timeout=WALL_SECONDS)
    try:
        return bool(await asyncio.wrap_future(comparison))
    except (TimeoutError, ProcessExpired):
        return False


@cache
def _pool() -> ProcessPool:
    # A spawned worker holds only its own end of the pipe, so it leaves when its parent dies.
    spawn = cast(Any, multiprocessing.get_context("spawn"))
    return ProcessPool(max_workers=1, max_tasks=2000, initializer=_prepare, context=spawn)


def _prepare() -> None:
    logging.disable()
    # A handler written in Python cannot run during one long multiplication.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _verify(reference: str, answer: str) -> bool:
    from math_verify import LatexExtractionConfig, parse, verify  # sympy: only in the worker

    # The kernel ends the worker when this expires, even if the parent is no longer there to.
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        gold, given = (
            parse(f"${_latex(text)}$", [LatexExtractionConfig()], parsing_timeout=None)
            for text in (reference, answer)
        )
        return bool(verify(gold, given, timeout_seconds=None))
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _latex(text: str) -> str:
    for plain, latex in _AS_LATEX:
        text = re.sub(plain, latex, text)
    return text.strip()
