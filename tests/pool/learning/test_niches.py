from concurrent.futures import ThreadPoolExecutor

from tests.support.pools import until

KINDS = ["invoice", "parcel", "password", "refund", "coupon", "courier"]  # no word in common


def test_unnamed_tasks_of_a_kind_share_a_niche(learner):
    pool = learner(embedding=None)
    prompts = [
        "Write a Python function that reverses a linked list.",
        "Write a Python function that sorts a list of tuples.",
        "Which wine goes well with roast lamb?",
    ]
    reverse, sort, wine = (pool.solve(prompt)["niche"] for prompt in prompts)
    assert reverse == sort != wine


def test_replicas_that_open_niches_at_once_give_each_kind_its_own(new_pool):
    pool = new_pool(agents=3, structure="voting", replicas={"gateway": 2})
    pool.start("gateway-2", "memory-2")
    until(lambda: all('"Serving"' in pool.log(name) for name in ("gateway-2", "memory-2")))
    with ThreadPoolExecutor(12) as senders:
        niches = [r["niche"] for r in senders.map(pool.solve, KINDS * 2)]
    assert (len(set(niches)), niches[:6]) == (6, niches[6:])


def test_kinds_that_first_come_in_a_freeze_get_niches_of_their_own(new_pool):
    pool = new_pool(agents=3, structure="voting")
    pool.post("/v1/freeze")
    frozen = [pool.solve(KINDS[number])["niche"] for number in range(2)]
    pool.post("/v1/thaw")
    thawed = [pool.solve(KINDS[number])["niche"] for number in (2, 0, 1)]
    assert (len(set(thawed)), thawed[1:]) == (3, frozen)
