"""Merges JSON answers by the majority for each field, row and cell."""

from collections.abc import Sequence

from pydantic import JsonValue

from evomesh.answers.compare.sameness import json_difference
from evomesh.answers.compare.sets import SortedSet
from evomesh.answers.compare.tables import Row, contents, is_table, paired, rows_of
from evomesh.answers.schema.validator import canonical


def majority_by_field(answers: Sequence[Row], favourite: Row) -> Row:
    """A field without a majority is the favourite's. To leave a field out is to vote for null."""
    merged: Row = {}
    for key in dict.fromkeys(key for answer in (*answers, favourite) for key in answer):
        votes, own = [answer.get(key) for answer in answers], favourite.get(key)
        objects = [vote for vote in votes if isinstance(vote, dict)]
        winners = [
            answer
            for answer in answers
            if 2 * sum(json_difference(answer.get(key), one) is None for one in votes) > len(votes)
        ]
        if 2 * len(objects) > len(votes):
            merged[key] = majority_by_field(objects, own if isinstance(own, dict) else objects[0])
        elif not winners and 2 * sum(map(is_table, votes)) > len(votes):
            merged[key] = majority_by_row(votes, own)
        elif key in (source := winners[0] if winners else favourite):
            merged[key] = source[key]
    return merged


def majority_by_row(tables: Sequence[JsonValue], favourite: JsonValue) -> list[JsonValue]:
    """Keeps the rows that most tables have, or that half have and the favourite too."""
    any_order = any(isinstance(table, SortedSet) for table in tables)
    ballots = [(row, list[Row]()) for row in rows_of(favourite)]  # a row, and the votes on it
    favoured = {id(row) for row, _ in ballots}
    for rows in map(rows_of, tables):
        earlier, ballots = ballots, []
        for i, j in paired(rows, [first for first, _ in earlier], any_order=any_order):
            votes = [] if i is None else [rows[i]]
            if j is not None:
                first, cast = earlier[j]
                # In a set, no position says that two unlike rows stand for the same one.
                is_same = not (any_order and votes) or _are_alike(first, votes[0])
                ballots.append((first, cast + votes if is_same else cast))
                if is_same:
                    continue
            ballots.append((votes[0], votes))
    merged: list[JsonValue] = [
        majority_by_field(votes, first)
        for first, votes in ballots
        if 2 * len(votes) + (id(first) in favoured) > len(tables)
    ]
    return sorted(merged, key=canonical) if any_order else merged


def _are_alike(one: Row, other: Row) -> bool:
    ours, theirs = contents(one), contents(other)
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs))
