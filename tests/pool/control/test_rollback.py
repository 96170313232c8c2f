import pytest

from tests.support.learned import answers_held, cases, knowledge, records, seats
from tests.support.pools import until
from tests.support.scripts import Gate, agreeable
from tests.support.ticket_world import DESKS, accuracy, follow_examples, route, tickets


@pytest.mark.slow
def test_fifty_wrong_corrections_are_undone_by_replacing_them_and_by_a_rollback(pool):
    def score(name):
        pool.settle()
        return accuracy(route(pool, tickets(12, name), niche="wrong"), tickets(12, name))

    def send(desk_of):
        for ticket, desk in fifty:
            pool.tell(ticket["id"], reference=desk_of(desk))

    route(pool, seeds := tickets(12, "seed"), niche="wrong")
    for ticket, desk in seeds:  # with a comment, it reaches every agent
        pool.tell(ticket["id"], reference=desk, comment="Checked.")
    pool.settle()
    route(pool, fifty := tickets(50, "fifty"), niche="wrong")
    pool.snapshot("sound")
    assert score("before") == 1
    send(lambda desk: DESKS[DESKS.index(desk) - 1])
    assert score("spoilt") < 0.5
    undo = pool.roll_back("sound")
    assert score("rolled") == 1
    pool.roll_back(undo)
    assert score("undone") < 0.5
    send(str)
    assert score("replaced") == 1


def test_task_counts_once_across_a_rollback_and_its_undoing(ticket_pool):
    pool = ticket_pool(feedback={"covers": "all"})
    [result] = route(pool, [({"prompt": "invoice"}, "billing")], niche="marks")
    before = knowledge(pool)
    name = pool.snapshot()
    pool.tell(result["id"], reference=result["answer"])
    after = knowledge(pool)
    undo = pool.roll_back(name)
    assert (knowledge(pool), seats(pool, "marks")) == (before, 0)
    pool.tell(result["id"], reference=result["answer"])
    assert (seats(pool, "marks"), answers_held(pool, "marks")) == (3, {result["answer"]})
    pool.roll_back(undo)
    assert knowledge(pool) == after
    pool.tell(result["id"], reference="login")
    assert (seats(pool, "marks"), answers_held(pool, "marks")) == (3, {"login"})


def test_rollback_keeps_isolations_and_tasks_in_flight(pool, own_model):
    name = pool.snapshot()
    agent = next(iter(pool.living()))
    pool.post(f"/v1/agents/{agent}/isolate")
    own_model.script = gate = Gate(follow_examples)
    task_id = pool.submit("parcel", choices=DESKS, reference="shipping", niche="flight")
    until(lambda: gate.held)
    assert "To undo" in pool.place.output("rollback", name)
    gate.open()
    assert (pool.result(task_id)["status"], seats(pool, "flight")) == ("done", 3)
    assert pool.agents()[agent]["state"] == "isolated"


def test_correction_that_a_rollback_undid_is_not_replaced_by_silence(ticket_pool):
    pool = ticket_pool(feedback={"accept_after_days": 2e-5})
    name = pool.snapshot()
    pool.tell(pool.solve("invoice", choices=DESKS, niche="undone")["id"], reference="login")
    pool.settle()
    pool.roll_back(name)
    later = pool.solve("parcel", choices=DESKS, niche="later")["id"]
    until(lambda: pool.result(later)["reward"] == 1)
    assert (seats(pool, "later"), seats(pool, "undone"), cases(pool, "undone")) == (3, 0, set())


def test_correction_from_before_a_snapshot_still_counts_once_its_sample_is_fair(pool, own_model):
    own_model.script = agreeable
    first, second, third, fourth = (pool.solve(t, choices=DESKS, niche="n")["id"] for t in "tuvw")
    pool.tell(first, reward=0)
    assert seats(pool, "n") == 0
    name = pool.snapshot()
    pool.tell(third, reward=0)
    pool.tell(fourth, reward=1)
    pool.tell(second, reward=1)
    all_four = seats(pool, "n")
    pool.roll_back(name)
    assert seats(pool, "n") == 0
    pool.tell(second, reward=1)
    assert (all_four, seats(pool, "n")) == (12, 6)


def test_grades_that_are_given_again_after_a_rollback_reach_every_learner(ticket_pool, own_model):
    def give_feedback():
        for task_id in ids:
            pool.tell(task_id, reward=1)
        counted = records(pool, "n")
        return counted, sorted(agent["persona"] for agent in pool.living().values())

    own_model.script = agreeable
    pool = ticket_pool(preset="paper")  # whose operators act on little evidence
    ids = [result["id"] for result in route(pool, tickets(10), niche="n")]
    name = pool.snapshot()
    first = give_feedback()
    assert any(first[1])  # the tenth grade brought a round of the lifecycle
    pool.roll_back(name)
    assert (seats(pool, "n"), {agent["persona"] for agent in pool.living().values()}) == (0, {""})
    assert give_feedback() == first


@pytest.mark.slow
def test_rollback_that_a_crash_interrupts_is_shown_and_loses_no_later_case(ticket_pool):
    def learn(prompt):
        task_id = pool.submit(prompt, choices=DESKS, reference="billing", niche="n")
        assert pool.result(task_id)["status"] == "done"

    def prompts():
        return {prompt for prompt, _ in cases(pool, "n")}

    pool = ticket_pool(preset="paper")  # whose operators act on little evidence
    learn("kept")
    name, founders = pool.snapshot(), pool.living().keys()
    for number in range(9):  # the tenth grade brings a fork
        learn(f"undone {number}")
    before = prompts()
    assert pool.living().keys() != founders

    pool.stop("lifecycle")  # so that the roster cannot follow, and the rollback stays half done
    undo = pool.roll_back(name)
    pool.kill("redis", "agents")
    until(pool.healthy)
    assert pool.get("/v1/status")["restoring"]
    learn("later")
    pool.restart()
    assert prompts() == {"kept", "later"}
    assert (pool.living().keys(), pool.get("/v1/status")["restoring"]) == (founders, False)
    pool.roll_back(undo)
    assert prompts() == before


def test_result_shows_the_reward_that_stands_after_a_rollback(pool, own_model):
    own_model.script = agreeable
    name = pool.snapshot()
    bare = pool.solve("2 + 2?")["id"]
    graded = pool.learn("3 + 1?", reference="4")["id"]

    def rewards():
        pool.settle()
        return [pool.result(task_id)["reward"] for task_id in (bare, graded)]

    for task_id in (bare, graded):
        pool.tell(task_id, reward=0)
    assert rewards() == [0, 0]
    undo = pool.roll_back(name)
    assert rewards() == [None, 1]
    pool.roll_back(undo)
    assert rewards() == [0, 0]
