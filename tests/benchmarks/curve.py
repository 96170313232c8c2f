"""The manual's learning curve, with the geometry of `compare`'s own report."""

from jinja2 import Template

from evomesh_compare.findings.charts import Axis, rolling_mean, round_ticks, window_for

COLOURS = {
    "default": "#1a5fd0",
    "nearest-neighbour": "#c2571a",
    "no-recall": "#12867a",
    "one-agent": "#5d6673",
}
LABEL_HEIGHT = 16
DRAWING = """\
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 300" font-family="sans-serif" font-size="13">
<rect width="760" height="300" rx="8" fill="#fff"/>
<text x="16" y="24" fill="#1b2027">Accuracy over the latest {{ window }} tasks</text>
{% for tick in y.ticks %}
<path d="M{{ x.start }} {{ y(tick) }}H{{ x.end }}" stroke="#e3e6ea"/>
<text x="48" y="{{ y(tick) + 4 }}" text-anchor="end" fill="#5d6673">{{ "{:.0%}".format(tick) }}</text>
{% endfor %}
{% for tick in x.ticks %}
<text x="{{ x(tick) }}" y="270" text-anchor="middle" fill="#5d6673">{{ tick | int }}</text>
{% endfor %}
<text x="338" y="290" text-anchor="middle" fill="#5d6673">tasks answered</text>
{% for arm, curve in curves.items() %}
<polyline fill="none" stroke="{{ colours[arm] }}" stroke-width="2.2" stroke-linejoin="round"
  points="{% for task, value in curve %}{{ x(task) }},{{ y(value) }} {% endfor %}"/>
<text x="{{ x.end + 8 }}" y="{{ labels[arm] + 4 }}" fill="{{ colours[arm] }}">{{ arm }}</text>
{% endfor %}
</svg>
"""  # noqa: E501


def draw_curves(sets):
    """The mean over the sets, for those arms that have a colour."""
    runs = {
        arm: [course.rewards for scores in sets for course in scores[arm].courses]
        for arm in COLOURS
        if arm in sets[0]
    }
    curves = {arm: rolling_mean(rewards) for arm, rewards in runs.items()}
    tasks = len(next(iter(runs.values()))[0])
    x, y = Axis(round_ticks(0, tasks, 5, 1), 56, 620), Axis([0, 0.25, 0.5, 0.75, 1], 250, 44)
    labels, free = {}, 0
    for arm in sorted(curves, key=lambda arm: -curves[arm][-1][1]):
        labels[arm] = max(free, y(curves[arm][-1][1]))
        free = labels[arm] + LABEL_HEIGHT
    return Template(DRAWING, trim_blocks=True, keep_trailing_newline=True).render(
        curves=curves, labels=labels, x=x, y=y, colours=COLOURS, window=window_for(tasks)
    )
