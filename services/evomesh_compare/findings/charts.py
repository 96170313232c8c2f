"""The geometry of the report's charts. The template draws them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from evomesh_compare.findings.scores import Score

CURVE_POINTS = 80
LINE_HEIGHT = 15
LETTER_WIDTH = 7


@dataclass(frozen=True)
class Axis:
    ticks: Sequence[float]
    start: float  # in pixels
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


@dataclass(frozen=True)
class Dot:
    score: Score
    x: float
    y: float
    label_y: float


def round_ticks(low: float, high: float, most: int, least_step: float) -> list[float]:
    """Picks round numbers that span the range."""
    rough = max((high - low) / most, least_step)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step)
    return [step * n for n in range(first, max(first + 1, math.ceil(high / step)) + 1)]


def window_for(tasks: int) -> int:
    return min(tasks, max(10, tasks // 5))


def rolling_mean(series: Sequence[Sequence[float]]) -> list[tuple[int, float]]:
    """Averages over seeds, and over the window that ends at each task, from half a window on."""
    values = [fmean(at_one_place) for at_one_place in zip(*series, strict=True)]
    count, window = len(values), window_for(len(values))
    ends = range(count, window // 2, -math.ceil(count / CURVE_POINTS))
    return [(end, fmean(values[max(0, end - window) : end])) for end in reversed(ends)]


def place_dots(scores: Sequence[Score], x: Axis, y: Axis) -> list[Dot]:
    """Places the dots from the top down, each label below any label or dot that it would cover."""
    points = [(x(score.tokens), y(score.accuracy)) for score in scores]
    boxes = [(left - 5, left + 5, top) for left, top in points]
    dots = []
    for score, (left, top) in sorted(zip(scores, points, strict=True), key=lambda p: p[1][::-1]):
        start, end, label_y = left + 10, left + 10 + LETTER_WIDTH * len(score.arm), top
        while any(a < end and start < b and abs(at - label_y) < LINE_HEIGHT for a, b, at in boxes):
            label_y += 1
        boxes.append((start, end, label_y))
        dots.append(Dot(score, left, top, label_y))
    return dots
