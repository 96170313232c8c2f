"""Suspect labels, from `learn` to a person's decision."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import open_tab, visit
from tests.support.tenants import as_tenant

pytestmark = pytest.mark.slow
WORDINGS = {"billing": "I was charged twice for order", "shipping": "Where is the parcel of order"}
JOB = {"choices": [*WORDINGS, "safety"], "niche": "desk"}
SOUND = [
    {"prompt": f"{text} {n}", "reference": team, **JOB}
    for team, text in WORDINGS.items()
    for n in range(1000, 1300, 7)
]
NAMES = ("kept", "changed", "other", "by-file")
ODD = [
    {"id": name, "prompt": f"{WORDINGS[text]} {n}", "reference": team, **JOB}
    for name, n, (text, team) in zip(
        NAMES,
        ("1 <b>", "2 <b>", "88 <b>", "99"),
        [tuple(WORDINGS), tuple(WORDINGS)[::-1]] * 2,
        strict=True,
    )
]


def listed(pool, **query):
    return [case["id"] for case in pool.get("/v1/cases", suspect=True, **query)["cases"]]


def test_suspects_are_counted_listed_and_decided(pool, browser, link):
    said = pool.place.output("learn", pool.place.write_tasks(SOUND + ODD), "--batch", "first")
    assert "look wrong: 4" in said
    assert "too few examples: safety." in said
    order = listed(pool)
    assert sorted(order) == sorted(NAMES)
    assert listed(pool, limit=2) + listed(pool, before=2) == order
    assert sorted(listed(pool, label="shipping")) == ["kept", "other"]
    assert not listed(as_tenant(pool, "rival"))
    assert [case["id"] for case in pool.place.json("cases", "suspects")] == order
    assert "likelier" in pool.place.output("cases", "suspects")

    pool.post("/v1/cases", {"cases": [ODD[3] | {"reference": "safety"}]})
    pool.post("/v1/cases", {"cases": [ODD[3]]})
    assert "by-file" not in listed(pool)

    with open_tab(browser, link) as page:
        visit(page, "review")
        rows = page.locator(".suspects li")
        for left, (name, button) in enumerate(
            [("kept", "Keep shipping"), ("changed", "Change to shipping"), ("other", "safety")]
        ):
            expect(rows).to_have_count(3 - left)
            row = rows.filter(has_text=f"{name} · desk")
            expect(row).to_contain_text("<b>")
            row.locator("summary").click()
            row.get_by_role("button", name=button, exact=True).click()
        expect(rows).to_have_count(0)
    labels = [pool.get(f"/v1/cases/{name}")["label"] for name in NAMES]
    assert (labels, listed(pool)) == (["shipping", "shipping", "safety", "billing"], [])
