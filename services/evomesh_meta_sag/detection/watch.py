"""The rules of watching without references: from what is heard to the checks that are due."""

from collections.abc import Iterator

from evomesh.api.status import ModelAlert
from evomesh.config.method import MetaSettings
from evomesh.messages.monitoring import Agreement, Observation, SpotCheck
from evomesh.messages.work import TaskSpec
from evomesh_meta_sag.detection.agreement import AgreementScreen, Pairing
from evomesh_meta_sag.detection.examination import SequentialTest
from evomesh_meta_sag.detection.screening import niche_digest
from evomesh_meta_sag.detection.spot_checks import Allowance, TrackRecord


class Watch:
    def __init__(self, rules: MetaSettings, allowance: Allowance) -> None:
        self._rules, self.allowance = rules, allowance
        self.agreement = AgreementScreen(rules.condemn_at)
        self.records: dict[Pairing, TrackRecord] = {}
        self.alerts: dict[Pairing, ModelAlert] = {}

    def hear_session(self, session: Observation) -> list[SpotCheck]:
        """Counts a session, raises or ends alerts of disagreement, and gives the checks due."""
        for member in session.members.values():
            self.allowance.earn(member.tokens)
        models = {member.model for member in session.members.values() if member.fault is None}
        checks = [check for model in sorted(models) for check in self._hear_model(model, session)]
        # Teams avoid a failing model, so any of its tenant's sessions counts toward its next check.
        failing = (who for who in self.alerts if who.tenant == session.spec.tenant)
        due = [who for who in failing if self.is_failing(who) and self.allowance.is_due(who)]
        return checks + [SpotCheck(**who._asdict(), cause="routine") for who in due]

    def hear_grade(self, spec: TaskSpec, model: str, seen: Agreement) -> SpotCheck | None:
        who = Pairing(spec.tenant, model)
        record = self.record(who, spec.submitted)
        score = self.agreement.hear(who, niche_digest(spec), seen)
        record.note(seen.agrees, not seen.agrees)
        if seen.agrees and score == 0:
            record.did_well(spec.submitted)
        return self._on_doubt(who) if score >= self._rules.suspect_at and not seen.agrees else None

    def record(self, who: Pairing, now: float) -> TrackRecord:
        if who not in self.records:
            self.records[who] = TrackRecord(first_seen=now)
        return self.records[who]

    def is_failing(self, who: Pairing) -> bool:
        return who in self.alerts and self.alerts[who].kind == "wrong"

    def hear_test(self, who: Pairing, test: SequentialTest, began: float) -> None:
        """Counts a test that the model sat alone, on this tenant's cases."""
        record = self.record(who, began)
        if not self.is_failing(who):
            record.note(test.passes, test.losses)
        if test.verdict == "sound":
            record.did_well(began)
            self.alerts.pop(who, None)
            self.agreement.start_over(who)

    def cleared(self, who: Pairing, now: float) -> None:
        """Ends a doubt. An alert stays, since the cases may have been other tenants'."""
        self.record(who, now).accept()
        self.agreement.start_over(who)

    def failed(
        self, who: Pairing, test: SequentialTest, since: float, *, alone: bool
    ) -> ModelAlert:
        """Raises the alert for a model that fails a tenant's cases, and cannot be cut off."""
        asked = test.passes + test.losses
        others = "no other model is known to do better" if alone else "other models take its tasks"
        self.allowance.write_off()
        self.agreement.forget(who.model)
        self.record(who, since).pending = (0, 0)
        self.alerts[who] = ModelAlert(
            **who._asdict(),
            kind="wrong",
            reason=f"Model '{who.model}' was wrong on {test.losses} of {asked} graded cases that "
            f"it was asked again, and {others}.",
            since=since,
            accuracy=round((test.passes + 0.5) / (asked + 1), 3),
        )
        return self.alerts[who]

    def was_cut(self, model: str) -> None:
        """Starts the model afresh, and with it the others, which it had been contradicting."""
        self.allowance.write_off()
        self.agreement.forget(model)
        self.records = {who: one for who, one in self.records.items() if who.model != model}
        self.alerts = {
            who: alert
            for who, alert in self.alerts.items()
            if who.model != model and alert.kind == "wrong"
        }

    def _hear_model(self, model: str, session: Observation) -> Iterator[SpotCheck]:
        spec = session.spec
        who = Pairing(spec.tenant, model)
        self.record(who, spec.submitted)
        if self.is_failing(who):
            return
        in_doubt = False
        for seen in session.agreements.get(model, ()):
            score = self.agreement.hear(who, niche_digest(spec), seen)
            in_doubt |= score >= self._rules.suspect_at and not seen.agrees
            if seen.source == "models":
                self._follow_disagreement(who, seen, score)
        if in_doubt and (check := self._on_doubt(who)):
            yield check
        elif not spec.has_key and self.allowance.is_due(model):
            yield SpotCheck(**who._asdict(), cause="routine")

    def _on_doubt(self, who: Pairing) -> SpotCheck | None:
        is_worth_it = self.allowance.has_tokens and not self.is_failing(who)
        return SpotCheck(**who._asdict(), cause="doubt") if is_worth_it else None

    def _follow_disagreement(self, who: Pairing, seen: Agreement, score: float) -> None:
        """A check would have settled it long before this score, had there been cases to ask."""
        if score >= self._rules.condemn_at and who not in self.alerts:
            self.alerts[who] = ModelAlert(
                **who._asdict(),
                kind="disagrees",
                reason=f"Model '{who.model}' has stopped agreeing with the other models, and no "
                "graded cases show which is right. Review some answers, or run `evomesh learn`.",
                since=self.records[who].last_good(seen.luck),
            )
        elif seen.agrees and self.agreement.is_calm(who, seen.source):
            self.alerts.pop(who, None)
