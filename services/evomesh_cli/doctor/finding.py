"""Holds the outcome of one check."""

from typing import Literal

from evomesh.data import Data


class DoctorFinding(Data):
    check: str
    verdict: Literal["ok", "note", "wrong"]
    detail: str  # if something is wrong, also what to do


def ok(check: str, detail: str) -> DoctorFinding:
    return DoctorFinding(check=check, verdict="ok", detail=detail)


def note(check: str, detail: str) -> DoctorFinding:
    return DoctorFinding(check=check, verdict="note", detail=detail)


def wrong(check: str, detail: str) -> DoctorFinding:
    return DoctorFinding(check=check, verdict="wrong", detail=detail)
