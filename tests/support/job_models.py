"""A job's model with no pool around it. A text's vector is its hashed n-grams, unless given."""

import numpy as np

from evomesh.config.settings import Settings
from evomesh.messages.assessment import WHOLE
from evomesh_memory.advisor.cases.casebook import JobSpec
from evomesh_memory.advisor.cases.features import NGRAM_SIZE, ngrams, sentences
from evomesh_memory.advisor.confidence.calibration import GradedAnswer
from evomesh_memory.advisor.confidence.decision import judge
from evomesh_memory.advisor.confidence.signals import Support, TeamAnswer
from evomesh_memory.advisor.jobs.model import GradedCase, JobModel


def vector_of(text):
    return ngrams([text])[0]


def job_model(form, embed=vector_of, width=NGRAM_SIZE, **job):
    spec = JobSpec(form, **job)
    names = np.array([embed(text) for text in spec.label_texts], np.float32)
    return JobModel(spec, names.reshape(-1, width))


def says(values, model="m", choices=2):
    votes = ((model, values),)
    return TeamAnswer(Support((model,)), values=values, votes=votes, labelled={WHOLE: choices})


def teach(model, cases, teams=(), embed=vector_of):
    """Loads examples, each with what a team had said, if that is given."""
    graded = []
    for case, team in zip(cases, teams or [None] * len(cases), strict=True):
        evidence = GradedAnswer(None, team, truth=(case.values,), time=case.graded)
        graded.append(GradedCase(case.id, evidence, case, embed(case.wording.text)))
    model.put(graded)
    return model


def refitted(model):
    model.adopt(model.plan_refit()())
    return model


def guess_for(model, text, embed=vector_of, lessons=()):
    return model.guess(model.book.query(text, embed(text)), lessons)


def solve(model, text, said, embed=vector_of):
    """Takes a task as the pool does. Gives the guess, the team if it was asked, and the verdict."""
    guess, team = guess_for(model, text, embed), None
    guess = model.with_sentences(guess, {one: embed(one) for one in sentences(text)})
    if not model.answers_alone(guess, Settings.model_fields["thrift"].default):
        team = says({WHOLE: said}, choices=model.book.job.labels[WHOLE].size)
    verdict = judge(guess, team, model.calibration)
    if team:
        model.hear(guess, team)
    return guess, team, verdict
