"""Opens the database, and runs transactions off the event loop."""

import asyncio
import contextlib
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, Engine, bindparam, create_engine, event, make_url, select
from sqlalchemy.exc import InterfaceError, OperationalError

from evomesh.config.settings import Settings
from evomesh.config.timing import timing
from evomesh.errors import Unavailable
from evomesh.hosting.resources import thread_pool
from evomesh_memory.database.migrating import migrate
from evomesh_memory.database.schema import metadata, state
from evomesh_memory.database.transaction import Reader, Writer

P = ParamSpec("P")
T = TypeVar("T")
READERS = 3
BUSY_SECONDS = 30
PRAGMAS = ("journal_mode = WAL", "foreign_keys = ON", "secure_delete = ON")
_LOCK = state.update().values(seq=state.c.seq).returning(state.c.seq)
_ADVANCE = state.update().values(seq=bindparam("reached"))
_TAKE_TURNS = "SELECT pg_advisory_xact_lock(8420)"
LATEST_SEQ = select(state.c.seq)


class Database:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        settings.folder.database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.engine = _postgresql(settings) if settings.database_url else _sqlite(settings)
        self.has_news = asyncio.Event()
        self.is_awaited = asyncio.Event()  # somebody may be waiting for the news to be learned
        self.has_unsent_grades = asyncio.Event()
        self.was_revised = asyncio.Event()
        self._is_sqlite = self.engine.dialect.name == "sqlite"
        self._is_closed = False
        self._writer = thread_pool(1, "writer")
        self._readers = thread_pool(READERS, "reader")

    def upgrade(self) -> None:
        """Brings the tables to today's format."""
        with self._connect() as connection, connection.begin():
            # Replicas that start together take turns.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self._is_sqlite else _TAKE_TURNS)
            migrate(connection)
            if connection.execute(LATEST_SEQ).first() is None:
                connection.execute(state.insert().values(id=1, seq=0, salt=secrets.token_hex(8)))

    @contextlib.contextmanager
    def reading(self) -> Iterator[Reader]:
        with self._connect() as connection:
            if self._is_sqlite:  # its driver begins a transaction only for a write
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield Reader(connection, self.settings)

    @contextlib.contextmanager
    def writing(self) -> Iterator[Writer]:
        with self._connect() as connection, connection.begin():
            began = connection.execute(_LOCK).scalar_one()
            yield (writer := Writer(connection, self.settings, began))
            if writer.seq != began:
                connection.execute(_ADVANCE, {"reached": writer.seq})

    async def read(
        self, work: Callable[Concatenate[Reader, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self.read_on(self._readers, lambda reader: work(reader, *args, **kwargs))

    async def read_on(self, thread: Executor, work: Callable[[Reader], T]) -> T:
        def run() -> T:
            with self.reading() as reader:
                return work(reader)

        return await asyncio.get_running_loop().run_in_executor(thread, run)

    async def write(
        self, work: Callable[Concatenate[Writer, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs `work` in a transaction, and returns once its effect is on disk."""
        loop = asyncio.get_running_loop()

        def run() -> T:
            with self.writing() as writer:
                outcome = work(writer, *args, **kwargs)
            # From here, since a caller that is cancelled does not stop the transaction.
            for due in self._events_after(writer):
                loop.call_soon_threadsafe(due.set)
            return outcome

        return await loop.run_in_executor(self._writer, run)

    async def ping(self) -> None:
        await self.read(lambda reader: reader.connection.execute(LATEST_SEQ).all())

    async def compact(self) -> None:
        """Rewrites the database's files, so that nothing which was deleted stays in them."""
        await asyncio.get_running_loop().run_in_executor(self._writer, self._compact)

    async def clear_log(self) -> bool:
        """Empties SQLite's write-ahead log, which holds old pages. False if a read kept it."""
        return await asyncio.get_running_loop().run_in_executor(self._writer, self._clear_log)

    def close(self) -> None:
        self._is_closed = True
        for threads in (self._writer, self._readers):
            threads.shutdown(cancel_futures=True)
        self.engine.dispose()

    def _events_after(self, writer: Writer) -> Iterator[asyncio.Event]:
        if writer.has_news:
            yield self.has_news
        if not writer.is_routine:
            yield from (self.was_revised, self.is_awaited)
        if writer.has_unsent_grades:
            yield self.has_unsent_grades

    def _compact(self) -> None:
        with self._connect() as connection:
            run = connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql
            if not self._is_sqlite:  # the planner's statistics hold samples of the text too
                run(f"VACUUM (FULL, ANALYZE) {', '.join(metadata.tables)}")
                return
            run("VACUUM")
            if run("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise Unavailable("A long read keeps the database's log from being cleared.")

    def _clear_log(self) -> bool:
        if not self._is_sqlite:
            return True
        with self._connect() as connection:
            run = connection.exec_driver_sql
            run("PRAGMA busy_timeout = 50")  # every write would wait with it for a long read
            try:
                return not run("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                run(f"PRAGMA busy_timeout = {1000 * BUSY_SECONDS}")

    @contextlib.contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                try:
                    yield connection
                finally:
                    if self._is_closed:  # disposing of the engine spares a connection in use
                        connection.invalidate()
        except (OperationalError, InterfaceError) as error:
            cause = str(error.orig).partition("\n")[0]
            raise Unavailable(f"The database cannot be used now ({cause}).") from error


def _sqlite(settings: Settings) -> Engine:
    url = URL.create("sqlite", database=str(settings.folder.database))
    # Without `hide_parameters`, an error would put a task's text in the log.
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": BUSY_SECONDS})

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in (*PRAGMAS, "synchronous = FULL" if timing.syncs else "synchronous = OFF"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql(settings: Settings) -> Engine:
    url = make_url(str(settings.database_url)).set(drivername="postgresql+psycopg")
    # Each side gives up on a machine that has gone silent, or its lock would stop every replica.
    patience = {"keepalives_idle": 15, "keepalives_interval": 5, "keepalives_count": 3}
    # Behind a pooler such as PgBouncer, each transaction may run in another session.
    unprepared = {"prepare_threshold": None}
    engine = create_engine(
        url,
        hide_parameters=True,
        pool_size=READERS + 3,
        connect_args=patience | unprepared | {"connect_timeout": 10, "tcp_user_timeout": 30_000},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute(";".join(f"SET tcp_{name} = {n}" for name, n in patience.items()))
        connection.commit()

    return engine
