from evomesh.bus.nkeys import agent_seed
from tests.support.chaos import Load, check_promises, insist
from tests.support.cluster import own_servers
from tests.support.fault_world import FaultWorld
from tests.support.pools import until


async def test_node_killed_under_load_loses_no_task_and_comes_back_without_old_rights(
    place, own_model
):
    own_model.script = FaultWorld()
    place.env |= {"EVOMESH_LEARNING": "false", "EVOMESH_AGENTS": "4"}
    with own_servers(place) as cluster, place.up() as pool:
        with Load(pool, "cluster") as load:
            load.wait_for_progress(10)
            sender, receiver = min(pool.edges())
            edge = (
                agent_seed(pool.secret("agents", "agent-secret"), sender),
                f"mesh.{sender}.{receiver}",
            )
            assert [await cluster.may_publish(node, *edge) for node in range(3)] == [True] * 3
            cluster.kill(0)
            load.wait_for_progress(10)
        check_promises(pool, load, "cluster")

        insist(pool, "POST", f"/v1/agents/{sender}/isolate")
        assert [await cluster.may_publish(node, *edge) for node in (1, 2)] == [False] * 2
        cluster.start(0)
        assert not await cluster.may_publish(0, *edge)
        until(pool.healthy)
