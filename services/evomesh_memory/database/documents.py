"""Values that only memory stores."""

from typing import Literal

from evomesh.data import Data
from evomesh.messages.learning import OpeningBalance, Reorganisation


class Renaming(Data):
    """Labels that have a new name in every case of the niche that was stored before then."""

    kind: Literal["renaming"] = "renaming"
    old: tuple[str, ...]
    new: str
    last_case: int


Decision = Reorganisation | OpeningBalance | Renaming
Ranges = tuple[tuple[int, int], ...]  # each with its first and its last number
