from tests.support.pools import until
from tests.support.scripts import Gate


def test_teams_fit_a_static_graph_which_never_changes(new_pool):
    pool = new_pool(topology="star", agents=5)
    star = {
        edge for leaf in ("a02", "a03", "a04", "a05") for edge in (("a01", leaf), (leaf, "a01"))
    }
    assert pool.edges() == star
    results = [pool.learn(f"2 + 2, take {n}?", reference=n) for n in range(8)]
    assert {(result["team"][0], len(result["team"])) for result in results} == {("a01", 3)}
    assert "debate" not in {result["structure"] for result in results}
    assert len(pool.solve("Hi", structure="debate")["team"]) == 2
    assert pool.edges() == star


def test_overloaded_anchor_gets_secondary_managers_and_sheds_work(new_pool, own_model):
    pool = new_pool(learning=False, agent_tasks_at_once=1, meta={"generate": "rules"})
    anchor = [pool.learn("2 + 2?", reference=4) for _ in range(4)][-1]["team"][0]
    own_model.script = gate = Gate()
    first = [pool.submit("2 + 2?") for _ in range(12)]
    until(lambda: pool.get("/v1/status")["backlog"] == 12 and gate.held)
    gate.open()
    assert {pool.result(task_id)["status"] for task_id in first} == {"done"}
    pool.settle()
    relief = pool.get("/v1/topology")["history"][0]
    later = {pool.solve("2 + 2?")["team"][0] for _ in range(10)}
    assert relief["trigger"] == "backlog"
    assert (
        len([c for c in relief["changes"] if (c["op"], c["agent"]) == ("move_work", anchor)]) == 2
    )
    assert len(later) >= 3


def test_graph_changes_interrupt_no_running_task(pool, model):
    model.script = gate = Gate()
    running = [pool.submit("2 + 2?", reference=4, structure="debate") for _ in range(3)]
    teams = [pool.team_of(task_id) for task_id in running]
    for agent in pool.agents():
        pool.post(f"/v1/agents/{agent}/isolate")
    gate.open()
    for task_id, team in zip(running, teams, strict=True):
        assert (pool.result(task_id)["team"], pool.result(task_id)["reward"]) == (team, 1)
        assert sum(entry["kind"] == "message" for entry in pool.trace(task_id)) == 6
    until(lambda: not pool.edges())
