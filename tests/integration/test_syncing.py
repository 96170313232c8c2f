from evomesh.bus.auth_config import BROKER_FILE
from evomesh_launcher.home_setup import REDIS_FILE, set_up_home
from evomesh_launcher.ports import claim_ports


def test_every_store_syncs_each_write_unless_a_test_hurries_it(evidence):
    folder = evidence.settings.folder
    claim_ports(folder, "127.0.0.1", None)
    set_up_home(evidence.settings, redis_host="127.0.0.1")
    assert "sync_interval: always" in (folder.broker / BROKER_FILE).read_text()
    assert "\nappendfsync always\n" in (folder.redis / REDIS_FILE).read_text()
    with evidence.database.reading() as db:
        assert db.connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # FULL
