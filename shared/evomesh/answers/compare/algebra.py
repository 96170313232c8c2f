"""Compares formulas with math-verify, in a worker process, since some never finish."""

import logging
import re
import signal

from evomesh.hosting.workers import WorkerDied, worker_pool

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
    try:
        return await worker_pool("algebra", 1).call(
            _verify, reference, answer, seconds=WALL_SECONDS
        )
    except (TimeoutError, WorkerDied):
        return False


def _verify(reference: str, answer: str) -> bool:
    from math_verify import LatexExtractionConfig, parse, verify  # sympy: only in the worker

    logging.disable()
    # The kernel ends the worker when this expires.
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
