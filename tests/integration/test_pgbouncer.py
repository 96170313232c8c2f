from contextlib import closing

from evomesh.config.settings import Settings
from evomesh_memory.database.engine import LATEST_SEQ, Database
from evomesh_memory.database.transaction import Reader, Writer


async def test_replicas_share_a_session_of_pgbouncer_in_transaction_mode(postgresql, tmp_path):
    with postgresql.pooled(postgresql.new_database()) as url:
        settings = Settings(home=tmp_path, database_url=url)
        with closing(Database(settings)) as one, closing(Database(settings)) as other:
            for replica in (one, other):
                replica.upgrade()
            for replica in (one, other) * 10:  # the driver would prepare what it has run five times
                await replica.write(Writer.next_seq)
            await one.compact()
            assert await other.read(Reader.value, LATEST_SEQ) == 20
