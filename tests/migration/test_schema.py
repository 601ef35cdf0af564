import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from procrastinate.schema import SchemaManager
from psycopg.conninfo import make_conninfo

from hazegrid.store.database import Database
from hazegrid.store.tables import metadata

QUEUE_OBJECTS = """
    SELECT table_name || column_name || udt_name FROM information_schema.columns
    WHERE table_name LIKE 'procrastinate%'
    UNION SELECT oid::regprocedure::text FROM pg_proc WHERE proname LIKE 'procrastinate%'
"""


@pytest.fixture
def blank(running):
    with psycopg.connect(running.database_url, autocommit=True) as connection:
        connection.execute("CREATE DATABASE blank")
        yield make_conninfo(running.database_url, dbname="blank")
        connection.execute("DROP DATABASE blank WITH (FORCE)")


def test_the_migrations_yield_the_declared_schema(blank):
    def ours(name, kind, _):
        return kind != "table" or not name.startswith(("procrastinate", "spatial_ref_sys"))

    database = Database(blank)
    database.migrate()
    database.migrate()
    with database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": ours})
        assert compare_metadata(context, metadata) == []
    database.close()


def test_the_frozen_queue_schema_is_the_one_that_procrastinate_expects(running, blank):
    with psycopg.connect(blank) as connection:
        connection.execute(SchemaManager.get_schema())
        assert set(connection.execute(QUEUE_OBJECTS)) == set(running.sql(QUEUE_OBJECTS))
