"""Keeps what the detectors have learned, so that a pool which starts again still knows it."""

import asyncio
import contextlib

from evomesh.bus.consumer import OUTAGES
from evomesh.data import Data
from evomesh.runtime.service import Service
from evomesh.stats.cusum import Cusum
from evomesh.storage import store
from evomesh_meta_sag.detection.agreement import Pairing
from evomesh_meta_sag.detection.screening import Screen, SubjectCusum, Track
from evomesh_meta_sag.detection.spot_checks import TrackRecord, Turn
from evomesh_meta_sag.detection.watch import Watch

BASELINES_KEY = store.GRAPH.key("baselines")
SAVE_SECONDS = 10  # a crash loses the outcomes of at most so long
LAST_SAVE_SECONDS = 1


class Baselines(Data):
    """The detectors' tables as lists of pairs, since JSON has no tuples for keys."""

    models: dict[str, str]  # what each name served
    position: int
    cusums: list[tuple[Track, SubjectCusum]]
    rates: list[tuple[tuple[str, str], float]]
    agreement: list[tuple[Pairing, list[tuple[tuple[str, str], Cusum]]]]
    records: list[tuple[Pairing, TrackRecord]]
    answers: list[tuple[Turn, int]]
    balance: float
    call: float


class BaselineStore:
    def __init__(self, service: Service, screen: Screen, watch: Watch) -> None:
        self._service, self._screen, self._watch = service, screen, watch
        self._models = service.settings.served_models()
        self._saved: str | None = None
        self.position = 0  # of the last grade that they hold, so that none counts twice

    async def resume(self) -> None:
        """Takes up what is stored, unless it is of other models, and keeps it stored."""
        stored = await store.read_one(self._service.redis, BASELINES_KEY, Baselines)
        if stored and stored.models == self._models:
            self._load(stored)
        self._service.keep_running(self._keep_saving())

    async def _keep_saving(self) -> None:
        try:
            while True:
                await asyncio.sleep(SAVE_SECONDS)
                await self._save()
        finally:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._save(), LAST_SAVE_SECONDS)

    async def _save(self) -> None:
        if (text := self._snapshot().model_dump_json()) != self._saved:
            with contextlib.suppress(*OUTAGES):
                await self._service.redis.set(BASELINES_KEY, text)
                self._saved = text

    def _snapshot(self) -> Baselines:
        screen, watch = self._screen, self._watch
        return Baselines(
            models=self._models,
            position=self.position,
            cusums=list(screen.cusums.items()),
            rates=list(screen.rates.items()),
            agreement=[(who, list(its.items())) for who, its in watch.agreement.tracks.items()],
            records=list(watch.records.items()),
            answers=list(watch.allowance.answers.items()),
            balance=watch.allowance.balance,
            call=watch.allowance.call,
        )

    def _load(self, stored: Baselines) -> None:
        screen, watch, self.position = self._screen, self._watch, stored.position
        screen.cusums, screen.rates = dict(stored.cusums), dict(stored.rates)
        watch.agreement.tracks.update((who, dict(its)) for who, its in stored.agreement)
        watch.records = dict(stored.records)
        watch.allowance.answers.update(dict(stored.answers))
        watch.allowance.balance, watch.allowance.call = stored.balance, stored.call
