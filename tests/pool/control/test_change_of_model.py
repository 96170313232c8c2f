from tests.support.learned import cases
from tests.support.pools import until


def test_new_model_keeps_its_agents_memories_and_starts_their_records_again(new_pool, own_model):
    def models(first):
        entry = {"base_url": own_model.url}
        return [
            entry | {"name": "changed", "model": first, "agents": 2},
            entry | {"name": "kept", "model": "kept", "agents": 1},
        ]

    def tasks():
        pool.settle()
        return [agent["tasks"].get("sums", 0) for agent in pool.agents().values()]

    pool = new_pool(structure="voting", models=models("small"))
    graded = [pool.learn(f"{n} + {4 - n}?", reference="4", niche="sums") for n in range(2)]
    ungraded, remembered = pool.solve("3 + 1?", niche="sums"), cases(pool, "sums")
    pool.restart(models=models("large"))
    until(lambda: tasks() == [0, 0, 2])
    assert cases(pool, "sums") == remembered != set()

    # What the old model answered says nothing of the new one.
    pool.tell(ungraded["id"], reference="4")
    pool.tell(graded[0]["id"], reference="5")
    assert tasks() == [0, 0, 3]
    pool.learn("4 + 0?", reference="4", niche="sums")
    assert tasks() == [1, 1, 4]
