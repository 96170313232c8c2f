"""Sums up a run: accuracy, tokens and time."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean

from evomesh.answers.compare.fields import column_of, field_grades, has_fields
from evomesh.answers.parse.json_text import parse_json
from evomesh.answers.spec.key import AnswerKey
from evomesh.grading.expectation import answer_key
from evomesh.savings import Savings, money, savings
from evomesh.task import Result, Task, Tokens, total_cost

FIELDS_SHOWN = 30
ANSWERERS = {"recall": "memory, for no tokens", "solo": "one agent", "team": "a team"}


@dataclass
class Summary:
    tasks: int = 0
    failed: int = 0
    ungraded: int = 0  # answered and with a reference, but the grader could not do its work
    retryable: int = 0  # of those two, the ones that were not the fault of the task or its team
    tokens: Tokens = field(default_factory=Tokens)
    learning_tokens: int = 0
    learning_cost: float | None = None  # None: the models have no prices
    # Each graded task's reward and tokens.
    course: list[tuple[float, int]] = field(default_factory=list)
    by_field: dict[str, list[bool]] = field(default_factory=dict)  # by field of a JSON answer
    paths: Counter[str] = field(default_factory=Counter)  # of the answers
    to_review: int = 0
    audits: int = 0
    seconds: float = 0
    first_error: str | None = None

    def count(self, task: Task, result: Result) -> None:
        self.tasks += 1
        self.tokens += result.spent
        self.to_review += result.status == "done" and result.needs_review
        self.audits += result.audit
        if result.status == "done" and result.path:
            self.paths[result.path] += 1
        self.first_error = self.first_error or result.error
        self.retryable += bool(result.error) and result.failure not in ("invalid", "no_answer")
        if result.reward is not None:
            self.course.append((result.score, result.tokens.total))
            self._count_fields(result.fields)
        elif result.status == "failed":
            self.failed += 1
            if key := answer_key(task):
                self.course.append((0, result.tokens.total))  # no answer is a wrong answer
                self._count_fields(_all_wrong(key))
        elif result.error:
            self.ungraded += 1

    def _count_fields(self, fields: Mapping[str, bool]) -> None:
        for name, right in fields.items():
            self.by_field.setdefault(column_of(name), []).append(right)

    @property
    def accuracy(self) -> float | None:
        return fmean(reward for reward, _ in self.course) if self.course else None

    @property
    def thirds(self) -> dict[str, tuple[float, float]]:
        """Returns accuracy and tokens a task, early and late, if there are enough tasks to tell."""
        size = len(self.course) // 3
        parts = {"early": self.course[:size], "late": self.course[-size:]} if size >= 5 else {}
        return {
            name: (fmean(reward for reward, _ in part), fmean(tokens for _, tokens in part))
            for name, part in parts.items()
        }

    @property
    def cost(self) -> float | None:
        """Gives the cost of the answers and of learning, if the models have prices."""
        return total_cost((self.tokens.cost, self.learning_cost))

    @property
    def saved(self) -> Savings | None:
        answers = self.tasks - self.failed
        return savings(self.tokens, answers, self.learning_tokens, self.learning_cost or 0)

    def as_json(self) -> dict[str, object]:
        return {
            "tasks": self.tasks,
            "failed": self.failed,
            "graded": len(self.course),
            "accuracy": self.accuracy,
            "paths": dict(self.paths),
            "needs_review": self.to_review,
            "audits": self.audits,
            "fields": {
                name: {"accuracy": fmean(grades), "graded": len(grades)}
                for name, grades in self.by_field.items()
            },
            "tokens": self.tokens.model_dump(exclude={"by_model"}),
            "learning_tokens": self.learning_tokens,
            "usage": {model: usage.model_dump() for model, usage in self.tokens.by_model.items()},
            "cost": self.cost,
            "saved": saved.model_dump() if (saved := self.saved) else None,
            **{name: {"accuracy": a, "tokens_a_task": t} for name, (a, t) in self.thirds.items()},
            "seconds": round(self.seconds, 2),
        }

    def as_text(self) -> str:
        accuracy = "unknown: no task was graded"
        if self.accuracy is not None:
            accuracy = f"{self.accuracy:.1%} of {len(self.course)} graded"
        if self.by_field:
            accuracy += " have every field right"
        tokens = self.tokens
        about = "about " if tokens.estimated else ""
        problems = {"failed": self.failed, "could not be graded": self.ungraded}
        answerers = "; ".join(
            f"{self.paths[path]} by {who}" for path, who in ANSWERERS.items() if self.paths[path]
        )
        lines = [
            f"tasks     {self.tasks}" + "".join(f", {n} {how}" for how, n in problems.items() if n),
            f"accuracy  {accuracy}",
            *self._field_lines(),
            *([f"answered  {answerers}"] if answerers else []),
            f"review    {self.to_review} need it"
            + (f", and {self.audits} are drawn for an audit" if self.audits else ""),
            f"tokens    {about}{tokens.total:,} ({tokens.prompt:,} prompt, "
            f"{tokens.completion:,} completion), and {self.learning_tokens:,} for learning",
            *self._money_lines(),
            *(
                f"{name:10}{accuracy:.0%} at {cost:,.0f} tokens a task, over a third of the tasks"
                for name, (accuracy, cost) in self.thirds.items()
            ),
            f"time      {self.seconds:.1f} s",
        ]
        return "\n".join([*lines, f"error     {self.first_error}"] if self.first_error else lines)

    def _money_lines(self) -> list[str]:
        lines = [] if self.cost is None else [f"cost      {money(self.cost)}, learning included"]
        if saved := self.saved:
            amount = saved.tokens if saved.cost is None else saved.cost
            size = f"{abs(amount):,} tokens" if saved.cost is None else money(abs(amount))
            told = f"about {size}" if amount >= 0 else f"nothing: it took about {size} more"
            lines.append(f"saved     {told}, against one call to {saved.model} for each task")
        return lines

    def _field_lines(self) -> list[str]:
        shown = list(self.by_field)[:FIELDS_SHOWN]
        width = max(map(len, shown), default=0)
        lines = [
            f"  {name:{width}}  {fmean(self.by_field[name]):6.1%} of {len(self.by_field[name])}"
            for name in shown
        ]
        rest = len(self.by_field) - len(shown)
        return [*lines, f"  and {rest} more fields, which --json gives"] if rest else lines


def _all_wrong(key: AnswerKey) -> dict[str, bool]:
    reference = parse_json(key.references[0]) if key.grader == "json" and key.references else None
    return field_grades(reference, None, ()) if has_fields(reference) else {}
