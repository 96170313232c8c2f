"""What follows an isolation: probation with growing back-off, then restore or retirement."""

from dataclasses import replace

from evomesh.config.method import MetaSettings
from evomesh.messages.monitoring import QUOTE, Suspect
from evomesh.records import Isolation
from evomesh_meta_sag.detection.examination import PASS_WEIGHT, SequentialTest
from evomesh_meta_sag.loop.evaluate import Finding

PASSES_TO_RETURN = 3
LOSSES_TO_RELAPSE = 3
DRILL_SECONDS = 3
SYMPTOMS = {
    "errors": "failed",
    "hangs": "hung",
    "malformed": "gave no usable reply",
    "wrong": "was wrong",
}


def probation_test(isolation: Isolation) -> SequentialTest:
    """Makes the test, which asks for proof of health: three passes more than it loses."""
    test = SequentialTest(isolation.fault, 0, PASSES_TO_RETURN * PASS_WEIGHT, usual=1)
    return replace(test, condemn_at=(LOSSES_TO_RELAPSE - 0.5) * test.weight("loss"))


def back_off(strikes: int, rules: MetaSettings, *, drill: bool) -> float:
    return (DRILL_SECONDS if drill else rules.probation_seconds) * 2.0**strikes


def condemn(
    suspect: Suspect, test: SequentialTest, error: str, rules: MetaSettings, now: float
) -> Finding:
    who = "it" if suspect.kind == "agent" else f"its endpoint {suspect.name}"
    evidence = f"Under examination {who} {_tally(test)}{QUOTE + error if error else ''}"
    isolation = Isolation(
        fault=suspect.fault,
        reason=evidence,
        since=suspect.since,
        next_try=now + back_off(0, rules, drill=suspect.drill),
        drill=suspect.drill,
        whole_model=suspect.stored,
    )
    return Finding(calls_for="isolate", evidence=evidence, isolation=isolation)


def judge_probation(
    was: Isolation, test: SequentialTest, rules: MetaSettings, now: float
) -> Finding:
    evidence = f"On probation it {_tally(test)}"
    if test.verdict == "sound":
        return Finding(calls_for="restore", evidence=f"On probation it passed {test.passes} tasks.")
    strikes = was.strikes + (test.verdict == "faulty")
    if strikes >= rules.strikes:
        return Finding(
            calls_for="retire", evidence=f"{evidence} That was its last of {strikes} tries."
        )
    if test.verdict is None:
        evidence = "Its probation was undecided: too few recent tasks, or no sound control."
    again = was.replace(strikes=strikes, next_try=now + back_off(strikes, rules, drill=was.drill))
    return Finding(calls_for="isolate", evidence=evidence, isolation=again, relapse=True)


def _tally(test: SequentialTest) -> str:
    symptom = SYMPTOMS[test.fault]
    return f"{symptom} on {test.losses} tasks where a control did well, and passed {test.passes}."
