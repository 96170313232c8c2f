"""Users' text in SQLite and in PostgreSQL: it is kept as it is, and found in any letter case."""

import itertools

import pytest
from sqlalchemy import select, text

from evomesh.api.review import TaskFilter
from evomesh.messages.requests import SearchQuery
from evomesh_memory.database.columns import UserText
from evomesh_memory.database.schema import cases
from evomesh_memory.reports.search import search_tasks
from tests.support.database import open_evidence

FOUND_BY = {
    "Über uns": ["Über", "über", "ÜBER UNS", "U\u0308ber"],
    "İstanbul": ["İstanbul", "istanbul", "İSTANBUL", "ISTANBUL"],
    "Hauptstraße": ["STRASSE", "straße"],
    "ΟΔΟΣ Москва": ["οδος", "москва"],
    "CAFE\u0301": ["café"],
    "100% [a-z] c:\\x": ["0%", "[A-Z]", "C:\\"],
    "q\uffffq \0": ["Q\uffffQ"],
}


@pytest.mark.parametrize("locale", [None, "C", "C.UTF-8"])
def test_text_is_kept_and_found_in_any_case(request, tmp_path, locale):
    options = f"TEMPLATE template0 LOCALE '{locale}'"
    url = locale and request.getfixturevalue("new_database")(options)
    with open_evidence(tmp_path, database_url=url) as evidence:

        def search(words):
            query = SearchQuery(tenant="default", filter=TaskFilter(text=words))
            return [task.result.id for task in evidence.read(search_tasks, query).tasks]

        def prompts():
            return evidence.read(lambda db: db.column(select(cases.c.prompt).order_by(cases.c.pk)))

        for number, prompt in enumerate(FOUND_BY):
            evidence.answer(f"t{number}", prompt=prompt)
        for number, searches in enumerate(FOUND_BY.values()):
            assert [search(words) for words in searches] == [[f"t{number}"]] * len(searches)
        assert search(".*") == search("_") == search("si" * 100) == []
        assert list(prompts()) == list(FOUND_BY)
        as_released = text("UPDATE cases SET prompt = 'a\uffff\uffffb'")
        evidence.write(lambda db: db.connection.execute(as_released))
        assert set(prompts()) == {"a\0\0b"}


def test_no_text_is_mistaken_for_an_escape():
    kind = UserText()
    for letters in itertools.product("\0\uffff\ufdd0\ufdd1\ufdd2", repeat=4):
        stored = kind.process_bind_param("".join(letters), None)
        assert "\0" not in stored and kind.process_result_value(stored, None) == "".join(letters)
